! Arrays with descriptors, reached in each way. Every loop has 1000 turns.
module m
  type cell
    real(8) :: rho, u, history(14)
    integer :: id
  end type
  type mesh
    integer :: n
    type(cell), allocatable :: cells(:)
  end type
  real(4), allocatable :: grid(:, :)
  type(cell), pointer :: pointed(:)
contains
  subroutine assumed_shape(c)
    type(cell) :: c(:)
    do i = 1, size(c)
      c(i)%u = c(i)%rho
    end do
  end subroutine

  subroutine component(g)
    type(mesh) :: g
    do i = 1, g%n
      g%cells(i)%rho = i
    end do
  end subroutine

  subroutine in_module()
    do j = 1, size(grid, 2)
      grid(2, j) = j
    end do
    do i = 1, size(pointed)
      pointed(i)%history(3) = i
    end do
  end subroutine

  subroutine in_parallel(c)
    type(cell), allocatable :: c(:)
    !$omp parallel do num_threads(1)
    do i = 1, size(c)
      c(i)%id = i
    end do
  end subroutine
end module

subroutine explicit_shape(c, n)
  use m
  type(cell) :: c(n)
  do i = 1, n
    c(i)%id = i
  end do
end subroutine

program demo
  use m
  type(mesh) :: g
  type(cell), allocatable :: local(:)
  n = 1000 + command_argument_count()
  allocate(g%cells(n), grid(3, n), pointed(n), local(n))
  g%n = n
  call component(g)
  call assumed_shape(g%cells)
  call in_module()
  call in_parallel(local)
  call explicit_shape(local, n)
  do i = 1, n
    local(i)%u = i
  end do
  if (local(n)%u < 0) stop 1
end program
