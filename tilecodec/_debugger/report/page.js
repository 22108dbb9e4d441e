"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const TYPES = ["NW", "AW", "RD"];
const MEANINGS = { NW: "normal write", AW: "atomic write", RD: "read", NONE: "no fill logged" };
const FILL = -1;
const MAX_HISTORY_ROWS = 500;
const GRID_WIDTH = 520;
const GRID_HEIGHT = 460;

function element(tag, text, className) {
  const made = document.createElement(tag);
  made.textContent = text;
  if (className) made.className = className;
  return made;
}

function typeName(type) {
  return TYPES[type] ?? "?";
}

function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

class SlotView {
  constructor(slot) {
    this.slot = slot;
    this.root = document.getElementById("slot").content.firstElementChild.cloneNode(true);
    this.slider = this.root.querySelector("input");
    this.canvas = this.root.querySelector("canvas");
    this.selected = -1;
    this.layOut();
    this.root.querySelector("h3").textContent = slot.title;
    this.root.querySelector(".about").textContent = this.about();
    // The maximum comes first, or the value is cut to the default of 100.
    this.slider.max = slot.snapshots.snapshot.length - 1;
    this.slider.value = this.slider.max;
    this.slider.addEventListener("input", () => this.draw());
    this.canvas.addEventListener("click", (event) => {
      const column = Math.min(Math.floor(event.offsetX / this.side), this.columns - 1);
      this.select(Math.floor(event.offsetY / this.side) * this.columns + column);
    });
    this.canvas.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -this.columns, ArrowDown: this.columns }[event.key];
      if (!step) return;
      event.preventDefault();
      this.select(this.selected < 0 ? 0 : this.selected + step);
    });
    this.draw();
  }

  // A tall grid is folded: several of its rows stand side by side.
  layOut() {
    const { cells, grid } = this.slot;
    const natural = grid ? grid[grid.length - 1] : 1;
    this.columns = natural > GRID_WIDTH ? Math.ceil(Math.sqrt(cells)) : natural;
    while (cells / this.columns > Math.max(16, 2 * this.columns)) this.columns *= 2;
    this.folded = Boolean(grid) && this.columns !== natural;
    const rows = Math.max(1, Math.ceil(cells / this.columns));
    this.side = Math.max(1, Math.min(34, Math.floor(GRID_WIDTH / this.columns), Math.floor(GRID_HEIGHT / rows)));
    this.canvas.width = this.columns * this.side;
    this.canvas.height = rows * this.side;
  }

  about() {
    const { cells, desc, hasLoss, sizeKnown } = this.slot;
    return [
      `${sizeKnown ? "" : "At least "}${cells.toLocaleString("en")} cells`,
      this.folded || !this.slot.grid ? `drawn ${this.columns} to a row` : "",
      desc,
      hasLoss ? "this launch has lost records, so fills may be missing" : "",
    ].filter(Boolean).join(" · ");
  }

  get accessesSoFar() {
    return this.slot.snapshots.accesses[this.slider.value];
  }

  outline(context, cell, colour, inset) {
    const { side, columns } = this;
    context.strokeStyle = colour;
    context.lineWidth = side > 8 ? 2 : 1;
    context.strokeRect((cell % columns) * side + inset, Math.floor(cell / columns) * side + inset, side - 1 - 2 * inset, side - 1 - 2 * inset);
  }

  draw() {
    const { accesses, cells, files, flagged, snapshots } = this.slot;
    const { side, columns } = this;
    const types = new Int16Array(cells).fill(-1);
    for (let i = 0, end = this.accessesSoFar; i < end; i++) {
      if (accesses.outcome[i] === FILL) types[accesses.cell[i]] = accesses.type[i];
    }
    const context = this.canvas.getContext("2d");
    const size = side > 3 ? side - 1 : side;
    context.clearRect(0, 0, this.canvas.width, this.canvas.height);
    context.font = "11px system-ui, sans-serif";
    context.textAlign = "center";
    for (let cell = 0; cell < cells; cell++) {
      const x = (cell % columns) * side;
      const y = Math.floor(cell / columns) * side;
      context.fillStyle = data.colours[types[cell] < 0 ? "NONE" : typeName(types[cell])];
      context.fillRect(x, y, size, size);
      if (side < 26) continue;
      context.fillStyle = types[cell] < 0 ? "#5b6675" : "#fff";
      context.fillText(cell, x + size / 2, y + size / 2 + 4);
    }
    for (const cell of flagged) this.outline(context, cell, "#c0341d", 1);
    if (this.selected >= 0) this.outline(context, this.selected, "#000", side > 12 ? 3 : 0);

    const at = this.slider.value;
    const label = this.root.querySelector("output");
    label.textContent = `Snapshot ${snapshots.snapshot[at]}, task ${snapshots.task[at]}, after ${snapshots.incast[at] ? "reads" : "writes"}, at ${baseName(files[snapshots.file[at]])}:${snapshots.line[at]}`;
    label.title = files[snapshots.file[at]];
    if (this.selected >= 0) this.showHistory();
  }

  select(cell) {
    if (cell < 0 || cell >= this.slot.cells) return;
    this.selected = cell;
    this.draw();
  }

  elementRange(cell) {
    const { grid, cellShape } = this.slot;
    if (!grid) return "";
    const ranges = [];
    for (let axis = grid.length - 1; axis >= 0; axis--) {
      const start = (cell % grid[axis]) * cellShape[axis];
      ranges.unshift(`${start}:${start + cellShape[axis]}`);
      cell = Math.floor(cell / grid[axis]);
    }
    return `, elements [${ranges.join(", ")}]`;
  }

  showHistory() {
    const { accesses, files, functions } = this.slot;
    const racing = new Set(this.slot.racing);
    const own = [];
    accesses.cell.forEach((cell, i) => cell === this.selected && own.push(i));
    const now = this.accessesSoFar;
    const past = own.filter((i) => i < now).length;
    const first = Math.max(0, Math.min(past - MAX_HISTORY_ROWS / 2, own.length - MAX_HISTORY_ROWS));
    const table = document.createElement("table");
    table.insertRow().append(...["line", "task", "record", "type", "op", "function"].map((name) => element("th", name)));
    let file = -1;
    for (const i of own.slice(first, first + MAX_HISTORY_ROWS)) {
      if (accesses.file[i] !== file) {
        file = accesses.file[i];
        const heading = element("th", `${baseName(files[file])}:`, "file");
        heading.colSpan = table.rows[0].cells.length;
        heading.title = files[file];
        table.insertRow().append(heading);
      }
      const outcome = accesses.outcome[i];
      const record = outcome === FILL ? "fill" : `look-up: ${data.outcomes[outcome].replace("_", " ")}`;
      const texts = [accesses.line[i], accesses.task[i], record, typeName(accesses.type[i]), `${accesses.func[i]}!${accesses.op[i]}`, functions[accesses.key[i]]];
      const row = table.insertRow();
      row.append(...texts.map((text) => element("td", text)));
      row.classList.toggle("later", i >= now);
      row.classList.toggle("racing", racing.has(i));
    }
    const part = own.length > MAX_HISTORY_ROWS ? `, the ${MAX_HISTORY_ROWS} nearest to this snapshot shown` : "";
    const marked = own.some((i) => racing.has(i)) ? " Marked ones race." : "";
    const title = element("h3", `Cell ${this.selected}${this.elementRange(this.selected)}`);
    const note = element("p", `${own.length.toLocaleString("en")} accesses${part}. Grey ones come after this snapshot.${marked}`, "quiet");
    this.root.querySelector(".history").replaceChildren(title, note, table);
  }
}

function showLegend() {
  const legend = document.getElementById("legend");
  if (!data.slots.length) {
    legend.textContent = "This run has no cell-match table to draw.";
    return;
  }
  legend.append("A cell's colour is its last fill:");
  for (const [name, meaning] of Object.entries(MEANINGS)) {
    const swatch = element("span", "", "swatch");
    swatch.style.background = data.colours[name];
    legend.append(swatch, meaning);
  }
  legend.append(element("span", "", "swatch flagged"), "has an unordered pair");
}

const views = new Map(data.slots.map((slot) => [slot.id.join(), new SlotView(slot)]));
document.getElementById("slots").append(...[...views.values()].map((view) => view.root));
showLegend();

for (const button of document.querySelectorAll("button[data-show]")) {
  const [stream, launch, slot, cell, task] = button.dataset.show.split(",").map(Number);
  const view = views.get([stream, launch, slot].join());
  button.hidden = !view;
  button.addEventListener("click", () => {
    view.slider.value = view.slot.snapshots.task.lastIndexOf(task);
    view.select(cell);
    view.root.scrollIntoView();
  });
}
