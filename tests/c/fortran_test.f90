! The Fortran module. It runs in an empty folder, and with an argument makes a call fail that has no stat.
program fortran_test
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: int8, int16, int64, real64
  use tstore
  implicit none (type, external)

  type(tstore_store) :: store
  type(tstore_tensor) :: x
  integer :: stat, failures = 0, i
  character(300) :: errmsg
  integer :: cube(2, 3, 4) = reshape([(i, i=1, 24)], [2, 3, 4])

  call store%open("data.tstore  ", ior(tstore_create_new, tstore_no_sync), threads=1, cache_bytes=1000_int64, &
                  busy_timeout=5.0)
  if (command_argument_count() > 0) call store%tensor("absent", x)

  call axes_are_reversed_for_c()
  call parts_count_from_one()
  call sections_are_right()
  call each_kind_and_rank_comes_back()
  call wrong_shapes_are_told_in_fortran_order()
  call a_pointer_maps_the_tensor()
  call attributes_come_back()
  call versions_are_kept()
  call names_are_listed()
  call indices_may_be_components()
  call reversed_bounds_are_empty()
  call numbers_may_be_of_either_kind()
  call open_handles_are_refused()
  call store%close()
  call store%remove("cube", stat, errmsg)
  call expect_failure(tstore_invalid_argument, "'store' is NULL")
  call store%close()
  if (failures > 0) error stop "some checks failed"

contains

  subroutine expect(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (holds) return
    print '(2a)', "failed: ", what
    failures = failures + 1
  end subroutine

  subroutine expect_failure(status, words)
    integer, intent(in) :: status
    character(*), intent(in) :: words
    call expect(stat == status .and. index(errmsg, words) > 0, words//" | "//trim(errmsg))
  end subroutine

  subroutine axes_are_reversed_for_c()
    interface
      integer(c_int) function c_read(tensor, ndim, start, count, step, dtype, strides, data) bind(c, name="tstore_read")
        import
        type(c_ptr), value :: tensor, strides, data
        integer(c_int), value :: ndim, dtype
        integer(c_int64_t), intent(in) :: start(*), count(*), step(*)
      end function
    end interface
    integer(int64), parameter :: ones(3) = 1
    integer, target :: element
    type(tstore_info) :: info
    call store%create("cube", tstore_int32, shape(cube), x, chunks=[1, -1, 2], codec="zstd:5 ", &
                      fill_value=-1.0, dims=[character(8) :: "x", "y", "time"])
    call x%write(cube)
    stat = c_read(x%handle, 3, [3_int64, 1_int64, 0_int64], ones, ones, tstore_int32, c_null_ptr, c_loc(element))
    call expect(stat == tstore_ok .and. element == cube(1, 2, 4), "C's [3][1][0] is (1, 2, 4)")
    call x%info(info)
    call expect(all(info%shape == [2, 3, 4]) .and. all(info%chunks == [1, 3, 2]), "the shape and chunks")
    call expect(all(info%dims == [character(4) :: "x", "y", "time"]), "the dims")
    call expect(info%name//info%dtype_name//info%codec == "cubeint32zstd:5", "the names")
    call expect(info%dtype == tstore_dtype("int32") .and. info%storage == tstore_chunked, "the type and storage")
    call expect(info%generation == store%generation() .and. info%stored_bytes > 0, "the generation")
    call x%resize([2, 3, 5])
    call x%read(element, start=[1, 1, 5])
    call expect(element == -1, "the fill value")
    call x%resize(shape(cube))
    call x%close()
  end subroutine

  subroutine parts_count_from_one()
    integer :: plane(2, 3), series(4), corners(2, 2)
    integer(int64) :: first
    call store%tensor("cube", x)
    call x%read(plane, start=[1, 1, 3])
    call expect(all(plane == cube(:, :, 3)), "a plane")
    call x%read(series, start=[2, 3, 1], count=[1, 1, 4])
    call expect(all(series == cube(2, 3, :)), "a series")
    call x%read(corners, start=[integer(int64) :: 1, 3, 1], count=[integer(int64) :: 1, 2, 2], &
                step=[integer(int64) :: 1, -2, 3])
    call expect(all(corners == cube(1, 3:1:-2, 1:4:3)), "steps")
    call x%read(plane, start=corners(1, 1:0), stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_argument, "'start' has 0 values, for 3 axes")
    call x%read(series(1), start=cube(1, :, 1) / 2 + 1)
    call expect(series(1) == cube(1, 2, 3), "a start that is an expression")
    plane(1, :) = [2, 1, 3]
    call x%read(series(1), start=plane(1, :))
    call expect(series(1) == cube(2, 1, 3), "a start that is a section")
    call x%close()

    call store%create("log", tstore_float32, [2, 3, 0], x)
    call x%append(cube(:, :, 1:2), first)
    call expect(first == 1, "the first append is at 1")
    call x%append(cube(:, :, 4), first)
    call x%append(cube(:, :, 1:0))
    call expect(first == 3 .and. all(x%shape() == [2, 3, 3]), "appends extend the last axis")
    call x%read(plane, start=[1, 1, 3])
    call expect(all(plane == cube(:, :, 4)), "an appended plane")
    call x%close()
  end subroutine

  subroutine sections_are_right()
    type :: particle
      real(real64) :: mass
      integer :: id
    end type
    type(particle), target :: particles(3)
    integer, pointer :: ids(:)
    integer :: halo(0:3, 0:4), expected(0:3, 0:4), got(2, 3), row(3), shifted(-1:0, 5:7)
    complex :: waves(3)
    call store%create("sections", tstore_int64, [2, 3], x)
    call x%write(cube(2:1:-1, 2, 1:3))
    call x%read(got)
    call expect(all(got == cube(2:1:-1, 2, 1:3)), "writing a reversed section")
    halo = -1
    expected = -1
    expected(1:2, 0:4:2) = got
    call x%read(halo(1:2, 0:4:2))
    call expect(all(halo == expected), "reading into a section leaves the rest")
    associate (section => cube(:, 3, 4:2:-1))
      call x%write(section)
    end associate
    call x%read(got)
    call expect(all(got == cube(:, 3, 4:2:-1)), "an associate name")
    shifted = cube(:, :, 3)
    call x%write(shifted)
    call x%read(got)
    call expect(all(got == cube(:, :, 3)), "other lower bounds")
    call write_any_rank(cube(:, 1, 1:3))
    call x%read(got)
    call expect(all(got == cube(:, 1, 1:3)), "a dummy of any rank")
    call write_through_dummy(cube(:, :, 2:4:2))
    call x%read(got)
    call expect(all(got == cube(:, :, 4)), "a section of a dummy")
    call x%write(transpose(cube(1, :, 1:2)))
    call x%read(got)
    call expect(all(got == transpose(cube(1, :, 1:2))), "a transpose")
    call x%write(cube(:, [3, 1, 2], 1))
    call x%read(got)
    call expect(all(got == cube(:, [3, 1, 2], 1)), "a vector subscript")
    call x%close()

    call store%create("components", tstore_int32, [0], x)
    particles = [particle(0.5, 7), particle(1.5, 8), particle(2.5, 9)]
    call x%append(particles%id)
    call x%read(row)
    call expect(all(row == [7, 8, 9]), "appending a component")
    call x%read(particles%mass)
    call expect(all(particles%mass == [7, 8, 9]) .and. all(particles%id == [7, 8, 9]), "reading into a component")
    ids => particles(3:1:-1)%id
    call x%write(ids)
    call x%read(row)
    call expect(all(row == [9, 8, 7]), "a pointer to a component")
    call write_pointer(ids)
    call x%read(row)
    call expect(all(row == [9, 8, 7]), "a dummy pointer to a component")
    waves = [(1, 2), (3, 4), (5, 6)]
    call x%write(aimag(waves))
    call x%read(row)
    call expect(all(row == [2, 4, 6]), "an expression")
    call x%close()
  end subroutine

  subroutine write_pointer(array)
    integer, pointer :: array(:)
    call x%write([0, 0, 0])
    call x%write(array)
  end subroutine

  subroutine write_any_rank(array)
    integer, intent(in) :: array(..)
    call x%write(array)
  end subroutine

  subroutine write_through_dummy(array)
    integer, intent(in) :: array(:, :, :)
    call x%write(array(:, :, 2))
  end subroutine

  subroutine each_kind_and_rank_comes_back()
    logical(c_bool) :: truths(2)
    integer(int8) :: tiny(2)
    integer(int16) :: short(2)
    integer(int64) :: long(2)
    real :: single(2)
    real(real64) :: double(2), deep(1, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2)
    complex :: pair(2)
    complex(real64) :: double_pair(2)
    call store%create("kinds", tstore_complex128, [0], x)
    call x%append(.true._c_bool)
    call x%append(0_int8)
    call x%append([-2_int8, 3_int8])
    call x%append([-300_int16, 301_int16])
    call x%append([2_int64**40, -1_int64])
    call x%append([0.5, 1.5])
    call x%append([0.1_real64, 0.2_real64])
    call x%append([(1.0, 2.0), (3.0, 4.0)])
    call x%append([(0.1_real64, 0.2_real64), (0.3_real64, 0.4_real64)])
    call x%read(truths, [1])
    call x%read(tiny, [3])
    call x%read(short, [5])
    call x%read(long, [7])
    call x%read(single, [9])
    call x%read(double, [11])
    call x%read(pair, [13])
    call x%read(double_pair, [15])
    call expect(logical(truths(1) .and. .not. truths(2)), "logical")
    call expect(all(tiny == [-2, 3]) .and. all(short == [-300, 301]) .and. all(long == [2_int64**40, -1_int64]), &
                "integer")
    call expect(all(single == [0.5, 1.5]) .and. all(double == [0.1_real64, 0.2_real64]), "real")
    call expect(pair(2) == (3.0, 4.0) .and. double_pair(2) == (0.3_real64, 0.4_real64), "complex")
    call x%read(tiny, [5], stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_argument, "-300")
    call x%close()
    call store%tensor("kinds", x, tstore_saturate)
    call x%read(tiny, [5])
    call expect(all(tiny == [-128, 127]), "saturating")
    call x%close()

    call store%create("deep", tstore_float32, shape(deep), x)
    call x%write(reshape([1, 2, 3, 4], shape(deep)))
    call x%read(deep)
    call expect(all(pack(deep, .true.) == [1, 2, 3, 4]), "rank 15")
    deep = huge(deep)
    call x%write(deep, stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_argument, "float32")
    call x%close()

    call store%create("scalar", tstore_float64, shape(2.5), x)
    call x%write(2.5)
    call x%read(double(1))
    call expect(double(1) == 2.5 .and. size(x%shape()) == 0, "rank 0")
    call x%close()
  end subroutine

  subroutine wrong_shapes_are_told_in_fortran_order()
    integer :: plane(2, 3), turned(3, 2)
    call store%tensor("cube", x)
    call x%read(plane, stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_argument, "'cube' is int32 of shape (2, 3, 4), and the array has shape (2, 3);")
    call x%read(turned, count=[2, 3, 1], stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_argument, "the array has shape (3, 2), but 'count' is (2, 3, 1)")
    call x%read(plane, start=[1, 1, 0], stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_index, "'start' (1, 1, 0), 'count' (2, 3, 1) and 'step' (1, 1, 1) reach outside")
    call x%write(cube(:, :, 1), start=[1, 1, 5], stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_index, "'start' (1, 1, 5)")
    call x%append(cube(1, :, :), stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_argument, "an array of shape (3, 4) cannot extend")
    call x%append(cube + 0.5, stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_argument, "1.5")
    call x%close()
    call x%read(plane, stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_argument, "'tensor' is NULL")
    call store%create("y", tstore_int8, [1, 2], chunks=[1], stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_argument, "'chunks' has 1 values, for 2 axes")
    call store%create("y", tstore_int8, [1, 2], dims=["x"], stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_argument, "'dims' has 1 values, for 2 axes")
    call store%create("y", tstore_int8, [1, 2], fill_value="0", stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_type, "'fill_value'")
  end subroutine

  subroutine a_pointer_maps_the_tensor()
    type(tstore_view) :: view
    type(tstore_info) :: info
    integer, pointer :: grid(:, :), line(:)
    real, pointer :: reals(:, :)
    integer :: got(2, 3)
    nullify (grid, line, reals)
    call store%create("mapped", tstore_int32, [2, 3], x, storage=tstore_mapped)
    call x%info(info)
    call expect(size(info%chunks) + size(info%dims) + len(info%codec) == 0, "what a mapped tensor lacks")
    call x%map(reals, view, stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_type, "the pointer is to float32")
    call x%map(line, view, stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_argument, "another rank")
    call expect(.not. (associated(reals) .or. associated(line)), "a failure leaves the pointer null")
    call x%map(grid, view, tstore_write)
    call expect(all(lbound(grid) == 1) .and. all(ubound(grid) == [2, 3]), "the pointer's bounds")
    grid = cube(:, :, 2)
    call x%flush()
    call x%read(got)
    call x%close()
    call expect(all(got == cube(:, :, 2)) .and. grid(2, 3) == 12, "stores through the pointer")
    call view%close()
    call store%remove("mapped")
  end subroutine

  subroutine attributes_come_back()
    character(:), allocatable :: text
    character(tstore_max_name), allocatable :: keys(:)
    real(real64) :: dt, levels(3)
    call store%set_attr("units", "°C  ", tensor="cube")
    call store%set_attr("levels", cube(1, :, 1), tensor="cube")
    call store%set_attr("dt", 0.1_real64)
    call store%set_attr("matrix", int(cube(:, :, 1), int64))
    call store%set_attr_json("run", '{"id":7}')
    call store%attr("units", text, "cube")
    call store%attr("levels", levels(3:1:-1), "cube")
    call store%attr("dt", dt)
    call expect(text == "°C" .and. len(text) == 3 .and. all(levels == [5, 3, 1]) .and. dt == 0.1_real64, "values")
    call expect(store%attr_size("levels", "cube") == 3, "the size of an attribute")
    call store%attr_json("matrix", text)
    call expect(text == "[[1,2],[3,4],[5,6]]", "an attribute's axes are reversed")
    call store%remove_attr("matrix")
    call store%attr_keys(keys)
    call expect(size(keys) == 2 .and. all(keys == ["dt ", "run"]), "the store's keys")
    call store%attr("levels", dt, "cube", stat, errmsg)
    call expect_failure(tstore_invalid_argument, "has shape (3,)")
    call store%attr("units", text, stat=stat, errmsg=errmsg)
    call expect_failure(tstore_not_found, "the store has no attribute 'units'")
    call store%set_attr(repeat("k", tstore_max_name + 1), 1)
    call store%attr_keys(keys, stat=stat, errmsg=errmsg)
    call expect_failure(tstore_unsupported, "too long")
    call store%set_attr("cut", "a"//c_null_char//"b", stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_argument, "UTF-8")
  end subroutine

  integer function first_of(source)
    type(tstore_store), intent(in) :: source
    type(tstore_tensor) :: tensor
    call source%tensor("cube", tensor)
    call tensor%read(first_of, [1, 1, 1])
    call tensor%close()
  end function

  subroutine versions_are_kept()
    type(tstore_store) :: transaction, snapshot
    character(tstore_max_name), allocatable :: tags(:)
    integer(int64) :: seen, committed
    call store%tag("before")
    seen = store%generation()
    call store%wait(seen, 0.0, stat=stat, errmsg=errmsg)
    call expect_failure(tstore_timeout, "no generation")
    call store%transaction(transaction, message="why")
    call transaction%tensor("cube", x)
    call x%write(99, [1, 1, 1])
    call x%close()
    call expect(first_of(store) == 1, "before the commit")
    call transaction%commit(committed)
    call transaction%close()
    call store%wait(seen, generation=seen)
    call expect(first_of(store) == 99 .and. seen == committed, "after the commit")
    call store%snapshot(snapshot, "before")
    call expect(first_of(snapshot) == 1, "a snapshot of a tag")
    call snapshot%close()
    call store%snapshot(snapshot, generation=committed)
    call store%restore("before")
    call expect(first_of(snapshot) == 99, "a snapshot of a generation")
    call expect(first_of(store) == 1, "a restore")
    call snapshot%close()
    call store%snapshot(snapshot, "before", committed, stat, errmsg)
    call expect_failure(tstore_invalid_argument, "not both")
    call store%tag("after")
    call store%tag("after", tstore_overwrite)
    call store%untag("before")
    call store%tags(tags)
    call expect(size(tags) == 1 .and. all(tags == "after"), "the tags")
  end subroutine

  subroutine names_are_listed()
    type(tstore_store) :: other
    character(tstore_max_name), allocatable :: names(:)
    call store%create("run/a", tstore_int8, [1])
    call store%rename("scalar", "run/près")
    call store%keys(names, "run/")
    call expect(size(names) == 2 .and. all(names == [character(9) :: "run/a", "run/près"]), "names with a prefix")
    call store%keys(names, "none")
    call expect(size(names) == 0, "no names")
    call store%remove("run/a"//c_null_char//"b", stat, errmsg)
    call expect(stat /= tstore_ok, "a name is not cut at a zero byte")
    call other%open("data.tstore"//c_null_char//"b", stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_argument, "zero byte")
    errmsg = "kept"
    call store%keys(names, stat=stat, errmsg=errmsg)
    call expect(stat == tstore_ok .and. errmsg == "kept" .and. size(names) == 8, "a success leaves errmsg")
  end subroutine

  subroutine indices_may_be_components()
    type :: axis
      integer :: lo, n, step
      character(4) :: name
      integer(int64) :: wide_lo, wide_n, wide_step
    end type
    type(axis) :: ax(2)
    type(tstore_info) :: info
    integer :: got(5, 7), expected(5, 7), part(2, 3)
    ax = [axis(2, 5, 3, "x", 2, 5, 3), axis(3, 7, 2, "y", 3, 7, 2)]
    expected = 0
    expected(2:5:3, 3:7:2) = cube(:, :, 1)

    call store%create("narrow", tstore_int32, ax%n, x, chunks=ax%lo, dims=ax%name)
    call x%info(info)
    call expect(all(info%shape == [5, 7]) .and. all(info%chunks == [2, 3]), "creating from components")
    call expect(all(info%dims == ["x", "y"]), "dims from components")
    call x%write(cube(:, :, 1), start=ax%lo, count=ax%lo, step=ax%step)
    call x%read(got)
    call x%read(part, start=ax%lo, count=ax%lo, step=ax%step)
    call expect(all(got == expected) .and. all(part == cube(:, :, 1)), "selecting by components")
    call x%resize(ax%lo)
    call expect(all(x%shape() == [2, 3]), "resizing to components")
    call x%close()

    call store%create("wide", tstore_int32, ax%wide_n, x, chunks=ax%wide_lo, dims=ax%name)
    call x%info(info)
    call expect(all(info%shape == [5, 7]) .and. all(info%chunks == [2, 3]), "creating from wide components")
    call x%write(cube(:, :, 1), start=ax%wide_lo, count=ax%wide_lo, step=ax%wide_step)
    call x%read(got)
    call x%read(part, start=ax%wide_lo, count=ax%wide_lo, step=ax%wide_step)
    call expect(all(got == expected) .and. all(part == cube(:, :, 1)), "selecting by wide components")
    call x%resize(ax%wide_lo)
    call expect(all(x%shape() == [2, 3]), "resizing to wide components")
    call x%close()
  end subroutine

  subroutine reversed_bounds_are_empty()
    integer, allocatable :: none(:, :), no_rows(:, :), ambiguous(:, :)
    allocate (none(4, 5:1), no_rows(5:3, 2), ambiguous(4, 5:3))
    call store%create("empty", tstore_int32, [4, 3], x)
    call x%append(none)
    call x%write(none, [1, 1])
    call x%write(no_rows, [1, 1])
    call store%set_attr("none", none)
    call expect(store%attr_size("none") == 0, "an empty attribute")
    call expect_unknown_size(ambiguous)
    call x%append(ambiguous(:, 1:0))
    call append_assumed_size(cube, cube)
    call expect(all(x%shape() == [4, 3]), "nothing was appended")
    call x%close()
  end subroutine

  subroutine append_assumed_size(from_one, from_below)
    integer, intent(in) :: from_one(4, *), from_below(4, -3:*)
    call expect_unknown_size(from_one)
    call expect_unknown_size(from_below)
  end subroutine

  subroutine expect_unknown_size(array)
    integer, intent(in) :: array(..)
    call x%append(array, stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_argument, "assumed size")
    call x%write(array, [1, 1], stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_argument, "assumed size")
    call store%set_attr("unknown", array, stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_argument, "assumed size")
  end subroutine

  subroutine numbers_may_be_of_either_kind()
    type(tstore_store) :: other
    call other%open("data.tstore", cache_bytes=-1, busy_timeout=1.0_real64)
    call other%wait(0, 1.0)
    call other%wait(0_int64, 1)
    call other%wait(1000000, 0.001_real64, stat=stat, errmsg=errmsg)
    call expect_failure(tstore_timeout, "after 1000000 was committed within 0.001 s")
    call other%wait(0.5, stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_type, "'after'")
    call other%wait(0, "1", stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_type, "'timeout'")
    call other%close()
    call store%snapshot(other, generation=int(store%generation()))
    call expect(other%generation() == store%generation(), "a generation of 32 bits")
    call other%close()
  end subroutine

  subroutine open_handles_are_refused()
    type(tstore_store) :: other
    type(tstore_view) :: view
    integer, pointer :: line(:)
    call store%create("held", tstore_int32, [2], x, storage=tstore_mapped, fill_value=7)
    call x%map(line, view)
    call x%map(line, view, stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_argument, "the view is still open")
    call expect(all(line == 7), "a refused map keeps the pointer")
    call view%close()
    call store%tensor("cube", x, stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_argument, "the tensor is still open")
    call store%create("second", tstore_int8, [1], x, stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_argument, "the tensor is still open")
    call x%close()
    call store%transaction(other)
    call store%transaction(other, stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_argument, "the transaction is still open")
    call store%snapshot(other, stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_argument, "the snapshot is still open")
    call other%open("data.tstore", stat=stat, errmsg=errmsg)
    call expect_failure(tstore_invalid_argument, "the store is still open")
    call other%close()
  end subroutine
end program
