! Heat spreads over a plate, and each step is appended for follow_simulation.py. Usage: simulate STORE
program simulate
  use, intrinsic :: iso_fortran_env, only: real64
  use tstore
  implicit none

  integer, parameter :: nx = 48, ny = 32, steps = 50
  real(real64) :: plate(0:nx + 1, 0:ny + 1) = 0  ! It has a cold rim, which is not stored.
  type(tstore_store) :: store, transaction
  type(tstore_tensor) :: heat
  character(4096) :: path
  integer :: step

  if (command_argument_count() /= 1) error stop "usage: simulate STORE"
  call get_command_argument(1, path)
  call store%open(path, tstore_create)

  ! In one transaction, so that no reader sees the tensor without its attribute.
  call store%transaction(transaction, "start the run")
  call transaction%create("heat", tstore_float32, [nx, ny, 0], dims=[character(4) :: "x", "y", "time"])
  call transaction%set_attr("steps", steps, tensor="heat")
  call transaction%commit()
  call transaction%close()

  call store%tensor("heat", heat)
  plate(30, 10) = 1000
  do step = 1, steps
    plate(1:nx, 1:ny) = (4 * plate(1:nx, 1:ny) + plate(1:nx, 0:ny - 1) + plate(1:nx, 2:ny + 1) &
                         + plate(0:nx - 1, 1:ny) + plate(2:nx + 1, 1:ny)) / 8
    call heat%append(plate(1:nx, 1:ny))
  end do

  call heat%close()
  call store%close()
  print '(a, i0, a)', "stored ", steps, " steps"
end program
