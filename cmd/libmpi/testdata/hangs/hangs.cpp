#include <mpi.h>

#include <algorithm>
#include <vector>

namespace halo {
struct Grid {
	std::vector<int> cells = std::vector<int>(2);

	__attribute__((noinline)) void exchange(int peer) {
		std::for_each(cells.begin(), cells.end(), [peer](int &cell) {
			MPI_Recv(&cell, 1, MPI_INT, peer, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // receive
			cell++;
		});
	}
};
} // namespace halo

int main() {
	MPI_Init(nullptr, nullptr);
	halo::Grid().exchange(0);
	MPI_Finalize();
}
