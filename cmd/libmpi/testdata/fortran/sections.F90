#define HANDLE(name) type(name)
subroutine test_f08_sections()
  use mpi_f08
#include "sections.inc"
end subroutine

#undef HANDLE
#define HANDLE(name) integer
subroutine test_mpi_sections()
  use mpi
#include "sections.inc"
end subroutine
