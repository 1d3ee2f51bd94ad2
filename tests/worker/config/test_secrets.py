import pytest

from statecast.config.values import Secret, paths_relative_to
from statecast_models.core.errors import InputError
from statecast_models.core.settings import Section, explained, read_yaml


class Login(Section):
    password: Secret | None = None


class Settings(Section):
    login: Login


@pytest.fixture
def load(tmp_path):
    def load(text):
        path = tmp_path / "settings.yaml"
        path.write_text(f"login: {text}")
        with explained("settings.yaml"), paths_relative_to(tmp_path):
            return Settings(**read_yaml(path)).login

    return load


def test_a_secret_shows_only_when_revealed(load):
    login = load("{password: hunter2}")
    assert login.password.reveal() == "hunter2"
    assert "hunter" not in f"{login!r} {login} {login.password} {login.model_dump()} {login.model_dump_json()}"


def test_a_file_lies_beside_the_config_and_may_be_replaced(load, tmp_path):
    (tmp_path / "password").write_bytes(b"\xef\xbb\xbf with spaces \r\n")
    secret = load("{password: {file: password}}").password
    assert secret.reveal() == " with spaces "
    (tmp_path / "password").write_text("newer")
    assert secret.reveal() == "newer"


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"\n", "is empty"), (b"hunter\n2", "one line"), (b"hunter\xff", "UTF-8"), (b"hunter" * 20_000, "over 64 KiB")],
    ids=["empty", "lines", "binary", "large"],
)
def test_a_file_that_holds_no_secret_is_refused(load, tmp_path, content, message):
    (tmp_path / "password").write_bytes(content)
    with pytest.raises(InputError, match=rf"login\.password: the secret's file .*{message}") as caught:
        load("{password: {file: password}}")
    assert "hunter" not in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        "{password: *hunter}",
        "{password: !hunter x}",
        "{password: !hunter!x y}",
        "{password: !!int hunter}",
        "{password: !!bool hunter}",
        "{password: !!timestamp hunter}",
        "{password: @hunter}",
        '{password: "x\\@hunter"}',
        "{password:hunter}",
        "{password: x,hunter}",
        "{password: x,0123}",
        "{password: 0123}",
        "{password: [hunter]}",
        "{password: {hunter}}",
        "{password: {file: hunter}}",
        '{password: "hunter\\n"}',
        "hunter",
    ],
)
def test_no_slip_in_writing_a_secret_repeats_it(load, tmp_path, text):
    with pytest.raises(InputError) as caught:
        load(text)
    message = str(caught.value).replace(str(tmp_path), "")
    assert not any(part in message for part in ("hunter", "@", "123", "83", "\n"))
