// The baseline for rendering: the plain way to write a table's text in C++.
#include <cstdint>
#include <fstream>
#include <sstream>
#include <string>
#include <utility>

namespace {

const char *type_name(unsigned type) {
    return type == 0 ? "NW" : type == 1 ? "AW" : type == 2 ? "RD" : type == 15 ? "NONE" : "?";
}

void put_list(std::ostream &out, const char *label, const uint64_t *ids, unsigned count) {
    const char *separator = "";
    out << label;
    for (unsigned i = 0; i < count; i++) {
        if (ids[i] == 0xffffffff) continue;
        out << separator << (ids[i] >> 16 & 1023) << '!' << (ids[i] & 65535);
        separator = ",";
    }
    out << ']';
}

void put_cells(std::ostream &out, const uint64_t *words, size_t n_cells, size_t cell_words,
               const uint64_t *list_offsets) {
    for (size_t cell = 0; cell < n_cells; cell++, words += cell_words) {
        uint64_t meta = words[0];
        unsigned cur_type = meta & 15, prev_type = meta >> 4 & 15;
        unsigned cur_count = meta >> 8 & 255, prev_count = meta >> 16 & 255;
        out << "cell[" << cell << "]: meta=0x" << std::hex << meta << std::dec
            << " curType=" << type_name(cur_type) << " curCnt=" << cur_count
            << " prevType=" << type_name(prev_type) << " prevCnt=";
        if (prev_count == 255) out << "INVALID";
        else out << prev_count;
        out << " tagId=0x" << std::hex << (meta >> 32) << std::dec;
        if (prev_type < 3 && prev_count != 0 && prev_count != 255)
            put_list(out, " prev=[", words + list_offsets[prev_type], prev_count);
        if (cur_type < 3 && cur_count != 0)
            put_list(out, " cur=[", words + list_offsets[cur_type], cur_count);
        out << '\n';
    }
}

std::string text;

} // namespace

extern "C" const char *render(const uint64_t *words, size_t n_cells, size_t cell_words,
                              const uint64_t *list_offsets) {
    std::ostringstream out;
    put_cells(out, words, n_cells, cell_words, list_offsets);
    text = std::move(out).str();
    return text.c_str();
}

extern "C" bool write_file(const uint64_t *words, size_t n_cells, size_t cell_words,
                           const uint64_t *list_offsets, const char *path) {
    static char buffer[256 << 10]; // as large as tilecodec's
    std::ofstream out;
    out.rdbuf()->pubsetbuf(buffer, sizeof buffer);
    out.open(path);
    put_cells(out, words, n_cells, cell_words, list_offsets);
    return out.flush().good();
}
