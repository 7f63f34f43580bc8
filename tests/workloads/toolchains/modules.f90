! Four calls, with 12 by reference and 5 by value.
module mesh
contains
  subroutine refine(cells, passes)
    integer :: cells
    integer, value :: passes
    print *, cells * passes
  end subroutine
end module

program main
  use mesh
  do i = 1, 4
    call refine(12 + command_argument_count(), 5 + command_argument_count())
  end do
end
