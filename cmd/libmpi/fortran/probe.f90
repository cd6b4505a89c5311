! Prints compiler.h, which has what the library must know of the compiler. One that cannot build this, such as gfortran
! before 12, cannot build the modules either.
program probe
  implicit none
  interface
    subroutine takes_descriptors(buffer, string) bind(C)
      type(*), asynchronous :: buffer(..)
      character(len=*) :: string
    end subroutine
  end interface

  call define("INTEGER_SIZE", storage_size(0) / 8)
  call define("LOGICAL_SIZE", storage_size(.true.) / 8)
  call define("REAL_SIZE", storage_size(0.0) / 8)
  call define("DOUBLE_PRECISION_SIZE", storage_size(0d0) / 8)
  call define("LOGICAL_TRUE", transfer(.true., 0))
  call define("LOGICAL_FALSE", transfer(.false., 0))
contains
  subroutine define(name, value)
    character(len=*), intent(in) :: name
    integer, intent(in) :: value
    print '("#define ", a, " ", i0)', name, value
  end subroutine
end program
