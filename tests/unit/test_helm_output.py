import pytest

from provisioner.helm.output import LONGEST_TEXT, Output


def read(*lines):
    output = Output()
    shown = [text for line in (*lines, "") if (text := output.add(line))]
    return "\n".join(shown), output.error


@pytest.mark.parametrize(
    "lines",
    [["Error: " + "s" * LONGEST_TEXT], ["Error: start", *["s" * 1000] * (LONGEST_TEXT // 1000 + 1)]],
    ids=["one line", "many lines"],
)
def test_an_error_past_the_limit_is_left_out_whole_since_a_cut_could_split_a_secret(lines):
    shown, error = read(*lines)
    assert "over 2 MiB" in error
    assert "sss" not in shown + error


def test_an_error_after_a_log_line_past_the_limit_is_kept():
    shown, error = read("s" * (LONGEST_TEXT + 1), "Error: INSTALLATION FAILED: the cause")
    assert (error, "sss" in shown) == ("the cause", False)


def test_a_crash_is_named_without_its_stack():
    shown, error = read("fatal error: stack overflow", "", "goroutine 1 [running]:", "main.main()")
    assert (error, "goroutine" in shown) == ("Helm crashed: fatal error: stack overflow", False)
