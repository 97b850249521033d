! Has MUMPS solve a convection-diffusion problem on a grid, and prints the answer.
program mumps
  implicit none
  include 'mpif.h'
  include 'dmumps_struc.h'
  integer, parameter :: side = 60, n = side * side
  type(dmumps_struc) :: solver
  integer :: row, error

  call MPI_Init(error)
  solver%comm = MPI_COMM_WORLD
  solver%sym = 0
  solver%par = 1
  call run(-1)
  solver%icntl(2:3) = 0
  solver%icntl(33) = 1
  if (solver%myid == 0) then
    allocate(solver%irn(5 * n), solver%jcn(5 * n), solver%a(5 * n), solver%rhs(n))
    solver%n = n
    solver%nnz = 0
    do row = 1, n
      solver%rhs(row) = 1 + mod(row, 7)
      call add(row, 4d0)
      if (mod(row, side) /= 1) call add(row - 1, -1.25d0)
      if (mod(row, side) /= 0) call add(row + 1, -0.75d0)
      if (row > side) call add(row - side, -1d0)
      if (row <= n - side) call add(row + side, -1d0)
    end do
  end if
  call run(6)
  if (solver%myid == 0) then
    print *, 'answer ranks', solver%nprocs
    print *, 'answer norm', norm2(solver%rhs)
    print *, 'answer determinant', solver%rinfog(12)
    print *, 'answer exponent', solver%infog(34)
  end if
  call run(-2)
  call MPI_Finalize(error)

contains

  subroutine add(column, value)
    integer, intent(in) :: column
    double precision, intent(in) :: value
    solver%nnz = solver%nnz + 1
    solver%irn(solver%nnz) = row
    solver%jcn(solver%nnz) = column
    solver%a(solver%nnz) = value
  end subroutine

  subroutine run(job)
    integer, intent(in) :: job
    solver%job = job
    call dmumps(solver)
    if (solver%infog(1) < 0) error stop 'MUMPS failed'
  end subroutine
end program
