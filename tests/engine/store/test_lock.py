import errno

import pytest

from rolecast.engine.store.lock import is_locked, lock_output
from rolecast.engine.store.output import Output
from rolecast.schemas import BadInput


def test_one_run_holds_an_output_at_a_time(tmp_path):
    output = Output.at(tmp_path)
    with lock_output(output):
        assert is_locked(output)
        with pytest.raises(BadInput, match="another run"), lock_output(output):
            pass
    assert not is_locked(output)


def test_a_failed_write_that_names_no_file_names_the_output(tmp_path):
    with pytest.raises(OSError) as raised, lock_output(Output.at(tmp_path)):
        raise OSError(errno.EFBIG, "File too large")
    assert (raised.value.errno, raised.value.filename) == (errno.EFBIG, str(tmp_path))
