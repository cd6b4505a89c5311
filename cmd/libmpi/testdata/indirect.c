// A program that knows nothing of MPI, and calls a library that does.
#include <signal.h>
#include <stdio.h>

int solve(int argc, char **argv);

static void tick(int number) {}

int main(int argc, char **argv) {
	struct sigaction action;
	signal(SIGALRM, tick);
	int status = solve(argc, argv);
	sigaction(SIGALRM, NULL, &action);
	puts(action.sa_handler == tick && !(action.sa_flags & SA_ONSTACK) ? "ordinary stack" : "changed");
	return status;
}
