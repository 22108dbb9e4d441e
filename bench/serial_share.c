/* Samples processor time, and counts the samples that no further core could have taken over. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>

static pthread_t calling_thread;
static int (*holds_gil)(void);
atomic_long samples, serial_samples;

/* The system sends the signal to the thread that used the time. */
static void take_sample(int number) {
    (void)number;
    samples++;
    serial_samples += pthread_equal(pthread_self(), calling_thread) || holds_gil();
}

static void sample_every(long microseconds) {
    const struct timeval interval = {0, microseconds};
    setitimer(ITIMER_PROF, &(struct itimerval){interval, interval}, 0);
}

void start_sampling(int (*gil_check)(void)) {
    calling_thread = pthread_self();
    holds_gil = gil_check;
    samples = serial_samples = 0;
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = take_sample, .sa_flags = SA_RESTART}, 0);
    sample_every(1000);
}

void stop_sampling(void) {
    sample_every(0);
}
