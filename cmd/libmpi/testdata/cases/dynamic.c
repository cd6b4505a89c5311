#include <sys/socket.h>

#include "case.h"

static char *own_path(void) {
	static char path[4096];
	CHECK(readlink("/proc/self/exe", path, sizeof path - 1) > 0);
	return path;
}

static void has_fact(const char *key, const char *want) {
	char value[64];
	int room = sizeof value, found;
	MPI_Info_get_string(MPI_INFO_ENV, key, &room, value, &found);
	CHECK(found && strcmp(value, want) == 0);
}

SCENARIO(spawned_child) {
	MPI_Comm parent, again;
	MPI_Errhandler handler;
	int *app, found;
	start();
	MPI_Comm_get_parent(&parent);
	MPI_Comm_get_parent(&again);
	CHECK(parent != MPI_COMM_NULL && parent == again);
	MPI_Comm_get_attr(WORLD, MPI_APPNUM, &app, &found);
	EQUAL(*app, rank);
	has_fact("maxprocs", rank == 0 ? "3" : "1");
	MPI_Comm_get_errhandler(parent, &handler);
	CHECK(handler == (rank == 0 ? MPI_ERRORS_RETURN : MPI_ERRORS_ARE_FATAL));
	MPI_Comm_disconnect(&parent);
	MPI_Comm_get_parent(&again);
	CHECK(again == MPI_COMM_NULL);
	MPI_Finalize();
}

CASE(spawn_reads_only_the_roots_arguments_and_gives_a_code_for_each_process, 2) {
	char *commands[] = {own_path(), own_path()}, *argv[] = {"spawned_child", NULL}, **argvs[] = {argv, argv};
	int counts[] = {3, 1}, codes[] = {-1, -1, -1, -1, -1};
	MPI_Info hints[] = {MPI_INFO_NULL, MPI_INFO_NULL};
	MPI_Comm children;
	MPI_Info_create(&hints[0]);
	MPI_Info_set(hints[0], "soft", "1");
	MPI_Info_set(hints[0], "mpi_initial_errhandler", "MPI_ERRORS_RETURN");
	if (rank == 1) {
		MPI_Comm_spawn_multiple(2, commands, argvs, counts, hints, 1, WORLD, &children, codes);
	} else {
		MPI_Comm_spawn_multiple(-1, NULL, MPI_ARGVS_NULL, NULL, NULL, 1, WORLD, &children, codes);
	}
	SAME_INTS(codes, MPI_SUCCESS, MPI_ERR_SPAWN, MPI_ERR_SPAWN, MPI_SUCCESS, -1);
	MPI_Comm_disconnect(&children);
}

CASE(failed_spawn_gives_a_null_communicator_at_every_rank, 2) {
	int codes[] = {-1, -1, -1};
	MPI_Comm children = WORLD;
	return_errors();
	EQUAL(MPI_Comm_spawn(NULL, MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, WORLD, &children, codes), MPI_ERR_ARG);
	EQUAL(MPI_Comm_spawn("no such program", MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, WORLD, &children, codes), MPI_ERR_SPAWN);
	SAME_INTS(codes, MPI_ERR_SPAWN, MPI_ERR_SPAWN, -1);
	CHECK(children == MPI_COMM_NULL);
}

CASE(ranks_meet_at_a_published_port, 3) {
	char port[MPI_MAX_PORT_NAME];
	MPI_Comm side, other;
	MPI_Info local;
	int remote;
	MPI_Comm_split(WORLD, rank == 0, 0, &side);
	if (rank == 0) {
		MPI_Info_create(&local);
		MPI_Info_set(local, "local", "true");
		MPI_Open_port(local, port);
		MPI_Publish_name("ocean", MPI_INFO_NULL, port);
		MPI_Barrier(WORLD);
		MPI_Comm_accept(port, MPI_INFO_NULL, 0, side, &other);
		MPI_Unpublish_name("ocean", MPI_INFO_NULL, port);
		MPI_Close_port(port);
	} else {
		MPI_Barrier(WORLD);
		if (rank == 1) {
			MPI_Lookup_name("ocean", MPI_INFO_NULL, port);
		}
		MPI_Comm_connect(rank == 1 ? port : NULL, MPI_INFO_NULL, 0, side, &other);
	}
	MPI_Comm_remote_size(other, &remote);
	EQUAL(remote, rank == 0 ? 2 : 1);
	MPI_Comm_disconnect(&other);
}

CASE(join_refuses_what_is_not_a_live_socket, 1) {
	int ends[2];
	MPI_Comm other;
	return_errors();
	EQUAL(MPI_Comm_join(-1, &other), MPI_ERR_ARG);
	socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends);
	close(ends[1]);
	EQUAL(MPI_Comm_join(ends[0], &other), MPI_ERR_OTHER);
}
