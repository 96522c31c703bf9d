from aicprof.commands.time_left import TimeLeft


def after(*readings):
    estimate = TimeLeft()
    for step, done, now_s in readings:
        estimate.note(step, done, 10, now_s)
    return estimate


def test_it_follows_the_pace_so_far_and_counts_down_by_at_most_one_piece():
    estimate = after(("a", 0, 100), ("a", 2, 106), ("a", 2, 107))  # 3 s for each of the 8 pieces left
    assert [estimate.seconds(now_s) for now_s in (106, 108, 200)] == [24, 22, 21]


def test_there_is_none_before_the_step_has_advanced_for_a_second_or_after_its_end():
    assert after(("a", 4, 0)).seconds(50) is None
    assert after(("a", 0, 0), ("a", 1, 0.1)).seconds(0.2) is None
    assert after(("a", 0, 0), ("a", 10, 5)).seconds(5) is None


def test_another_step_or_a_count_that_goes_back_starts_it_again():
    assert after(("a", 0, 0), ("a", 5, 50), ("b", 5, 50), ("b", 6, 52)).seconds(52) == 4 * 2
    assert after(("a", 0, 0), ("a", 5, 50), ("a", 0, 50), ("a", 1, 52)).seconds(52) == 9 * 2
