import pytest

from crackecho.runtime.errors import InputError
from crackecho.runtime.validation import Range, StrictModel, read_yaml, validate_model


class Config(StrictModel):
    rate: float
    depth: Range[float]


def load_config(directory, content):
    path = directory / "params.yaml"
    path.write_bytes(content)
    return validate_model(Config, read_yaml(path), path)


@pytest.mark.parametrize(
    "content",
    [
        b"rate: 1e-4\ndepth: 2",
        b"\xef\xbb\xbfrate: 0.0001\r\ndepth: [2, 2]\r\n",
        b"rate: '1e-4'\ndepth: '2'",
    ],
)
def test_equivalent_files_give_the_same_values(tmp_path, content):
    assert load_config(tmp_path, content) == Config(rate=1e-4, depth=(2, 2))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "params.yaml is empty"),
        (b"rate:\ndepth: 2", "rate: .*but it is empty"),
        (b"rate: 0,5\ndepth: 2", "rate: .*but it is '0,5'"),
        (b"rtae: 1\ndepth: 2", "rtae: unknown key"),
        (b"rate: 1\ndepth: [3, 2]", "depth: write the lower bound first$"),
        (b"rate: 1\nrate: 2\ndepth: 2", "duplicate key"),
        (b"rate: 1  # \xb5s\ndepth: 2", "UTF-8"),
        ("rate:\N{NO-BREAK SPACE}1\ndepth: 2".encode(), "line 2.*non-breaking"),
    ],
)
def test_error_names_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        load_config(tmp_path, content)
