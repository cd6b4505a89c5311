/* What the machine allows, without MPI. It prints "NAME microseconds" as bench.c does: the median of 5 rounds after a
 * warm-up. cache-line is one way of a word that two processes hand to and fro; memcpy is one copy on one core. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 5, BOUNCES = 3000, BUFFER = 16 << 20, SECONDS_ALLOWED = 60 };

static atomic_long *word;
static char *a, *b;

static void require(int holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "limits: cannot %s\n", what);
    exit(1);
}

static double microseconds(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1e6 + t.tv_nsec / 1e3;
}

static void bind_to(const cpu_set_t *allowed, int nth) {
    int cpu = 0;
    while (!CPU_ISSET(cpu, allowed) || nth-- > 0) cpu++;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    require(sched_setaffinity(0, sizeof one, &one) == 0, "bind to a core");
}

/* The word counts up, and each side adds one whenever it has that side's parity. */
static void bounce(int parity) {
    long seen;
    while ((seen = atomic_load(word)) % 2 != parity) continue;
    atomic_store_explicit(word, seen + 1, memory_order_release);
}

/* Each copy reads what the last one wrote, as a ping-pong does. */
static void copy_both_ways(int bytes) {
    static void *(*volatile copy)(void *, const void *, size_t) = memcpy; /* so that the compiler keeps the copies */
    copy(b, a, bytes);
    copy(a, b, bytes);
}

static int ascending(const void *x, const void *y) {
    return (*(const double *)x > *(const double *)y) - (*(const double *)x < *(const double *)y);
}

/* A step goes there and back. */
static void measure(const char *name, void (*step)(int), int argument, int steps) {
    double took[ROUNDS + 1];
    for (int round = 0; round <= ROUNDS; round++) {
        double start = microseconds();
        for (int i = 0; i < steps; i++) step(argument);
        took[round] = (microseconds() - start) / steps / 2;
    }
    qsort(took + 1, ROUNDS, sizeof *took, ascending);
    printf("%s %.4f\n", name, took[1 + ROUNDS / 2]);
}

int main(void) {
    cpu_set_t allowed;
    require(sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) >= 2, "find two cores");
    word = mmap(NULL, sizeof *word, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(word != MAP_FAILED && (a = malloc(BUFFER)) && (b = malloc(BUFFER)), "allocate memory");
    pid_t partner = fork();
    require(partner >= 0, "start a second process");
    alarm(SECONDS_ALLOWED); /* Either side would spin for ever if the other died. */
    bind_to(&allowed, partner == 0);
    if (partner == 0) {
        for (int i = 0; i < (ROUNDS + 1) * BOUNCES; i++) bounce(1);
        return 0;
    }
    measure("cache-line", bounce, 0, BOUNCES);
    waitpid(partner, NULL, 0);

    memset(a, 0x3f, BUFFER);
    measure("memcpy-64K", copy_both_ways, 64 << 10, 200);
    measure("memcpy-1M", copy_both_ways, 1 << 20, 20);
    measure("memcpy-16M", copy_both_ways, BUFFER, 2);
    return 0;
}
