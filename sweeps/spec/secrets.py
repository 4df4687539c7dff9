"""Recognizes keys and passwords in text, and hides those of a command behind their names."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence

# These services give their keys a shape that ordinary text does not have.
_KNOWN_KEY = re.compile(
    r"(?<![\w/.-])(?:"
    r"(?:AKIA|ASIA)[0-9A-Z]{16}"
    r"|AIza[\w-]{35}"
    r"|hf_[A-Za-z0-9]{30,}"
    r"|gh[pousr]_[A-Za-z0-9]{30,}"
    r"|(?:github_pat_|glpat-|xox[abprs]-|sk-)(?=[\w-]*\d)[\w-]{20,}"
    r"|eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,}"
    r")"
)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY|PuTTY-User-Key-File")
_URL_PASSWORD = re.compile(r"(?<=\w://)[^/\s:@]*:(?P<value>[^/\s'\"]+)@")
_BEARER = re.compile(r"\bBearer (?P<value>[\w.~+/=-]{8,})")

# The value is quoted, or ends with the word. A quote may also close around the whole word.
_VALUE = r"""(?:"(?P<double>[^"]+)"|'(?P<single>[^']+)'|(?P<bare>[^\s'"]+))"""
_NAME = r"(?<![\w.-])(?P<name>[\w.-]{1,80})"
_ASSIGNED = re.compile(rf"{_NAME}=(?={_VALUE})")
_AFTER_FLAG = re.compile(rf"(?<![\w-])(?P<name>--?[\w.-]{{1,80}})(?:\s|\\\n)+(?!-)(?={_VALUE})")
_IN_A_FILE = re.compile(rf"""{_NAME}["']?[ \t]*[=:][ \t]*(?={_VALUE})""")

_ALWAYS_SECRET = re.compile(
    r"(?:password|passwd|passphrase|secret|apikey"
    r"|(?:api|access|secret|private|auth|license|account|wandb)_key"
    r"|(?:^|api_|access_|auth_|hf_|hub_|git(?:hub|lab)_|session_|bearer_|tracking_)token)(?:_\d+)?$"
)
# Trainings have keys, tokens and passes too, as in `--sort_key` and `--pad_token`.
_PERHAPS_SECRET = re.compile(r"(?:^|_)(?:key|token|pass|pwd|auth|pat|dsn|credentials?)$")
_OF_A_MODEL = re.compile(r"(?:pad|bos|eos|unk|sep|cls|mask|sort|label|text|metric|data|input)_")
_NO_SECRET = re.compile(
    r"(?i)true|false|null|none|yes|no|\d{1,3}|[$<{?*].*|[\w./~-]*\.(?:json|ya?ml|txt|pem|key)"
)
_RANDOM_LOOKING = re.compile(r"(?=[a-zA-Z]*\d)(?=\d*[a-zA-Z])[a-zA-Z\d]{12}")

_HIDDEN = re.compile(r"\[hidden:(\w+)\]")


def hidden(name: str) -> str:
    """Return the text that stands for a secret wherever it would be stored."""
    return f"[hidden:{name}]"


def hidden_names(text: str) -> list[str]:
    return _HIDDEN.findall(text)


def reveal(text: str, secrets: Mapping[str, str]) -> str:
    return _HIDDEN.sub(lambda found: secrets[found[1]], text)


def scrub(text: str, secrets: Mapping[str, str]) -> str:
    """Hide known secrets wherever they occur, as in what a trial has printed."""
    for name, value in sorted(secrets.items(), key=lambda secret: -len(secret[1])):
        # A very short value could be any part of an ordinary word or number.
        pattern = re.escape(value) if len(value) >= 6 else rf"(?<![\w.]){re.escape(value)}(?![\w.])"
        text = re.sub(pattern, hidden(name), text)
    return text


def hide_words(words: Sequence[str], secrets: dict[str, str]) -> list[str]:
    """Return a command's words with secret-looking values hidden, and add these to `secrets`.

    Each is named as an environment variable would be: `--api-key` gives API_KEY.
    """
    done = []
    for before, word in itertools.pairwise(["", *words]):
        name, _, value = word.partition("=")
        follows_a_flag = re.fullmatch(r"--?[\w.-]+", before) and not word.startswith("-")
        if before == "-c":
            done.append(_hide_within(word, secrets))
        elif follows_a_flag and _may_hide(word) and is_secret(before, word):
            done.append(hidden(_free_name(before, word, secrets)))
        elif re.fullmatch(r"[\w.+-]+", name) and _may_hide(value) and is_secret(name, value):
            done.append(f"{name}={hidden(_free_name(name, value, secrets))}")
        else:
            done.append(_hide_within(word, secrets))
    return done


def _hide_within(word: str, secrets: dict[str, str]) -> str:
    """Hide the secrets in a word that is a URL, or a whole command for a shell."""
    pieces = []
    position = 0
    for start, end, name in sorted(_secrets_of_command(word)):
        if start >= position and _may_hide(word[start:end]):
            pieces += [word[position:start], hidden(_free_name(name, word[start:end], secrets))]
            position = end
    return "".join([*pieces, word[position:]])


def _may_hide(value: str) -> bool:
    """Say whether a value is neither hidden already nor filled in by each trial."""
    return bool(value) and not hidden_names(value) and not re.search(r"\{[\w.-]+\}", value)


def secrets_of_file(text: str) -> dict[str, str]:
    """Find the keys and passwords in a file of settings, by the names that it gives them."""
    secrets: dict[str, str] = {}
    for found in _IN_A_FILE.finditer(text):
        value = found[_value_group(found)].rstrip(",;]}")
        if is_secret(found["name"], value) and len(value) >= 6 and not value.isdecimal():
            _free_name(found["name"], value, secrets)
    for start, end, name in _shaped_like_secrets(text):
        if text[start:end] not in secrets.values() and end - start >= 8:
            _free_name(name, text[start:end], secrets)
    return secrets


def holds_secret(text: str) -> bool:
    return bool(_PRIVATE_KEY.search(text) or secrets_of_file(text))


def is_secret(name: str, value: str) -> bool:
    """Say whether the value of a variable, a flag or a key looks like a key or a password."""
    words = _variable_name(name).lower()
    if _NO_SECRET.fullmatch(value):
        return False
    # A tokenizer's vocabulary, or a choice such as `--token word`, has this name too.
    is_a_word = words == "token" and name.islower() and re.fullmatch(r"[a-z]{1,8}|\d+", value)
    if _ALWAYS_SECRET.search(words):
        return not is_a_word
    if not _PERHAPS_SECRET.search(words) or _OF_A_MODEL.search(words) or words == "pwd":
        return False
    return (name.isupper() and len(value) >= 6) or bool(_RANDOM_LOOKING.search(value))


def is_surely_secret(name: str) -> bool:
    """Say whether a hidden value can only be a login, and so may change without any effect."""
    return bool(_ALWAYS_SECRET.search(name.lower()))


def _secrets_of_command(command: str) -> Iterator[tuple[int, int, str]]:
    """Yield the start, the end and the name of each secret in a shell's command."""
    named = []
    for found in (*_ASSIGNED.finditer(command), *_AFTER_FLAG.finditer(command)):
        group = _value_group(found)
        if is_secret(found["name"], found[group]):
            named.append(found.span(group))
            yield *found.span(group), found["name"]
    for start, end, name in _shaped_like_secrets(command):
        if not any(first <= start < last for first, last in named):
            yield start, end, name


def _shaped_like_secrets(text: str) -> Iterator[tuple[int, int, str]]:
    for found in _KNOWN_KEY.finditer(text):
        yield *found.span(), "SECRET"
    for found in _BEARER.finditer(text):
        yield *found.span("value"), "TOKEN"
    for found in _URL_PASSWORD.finditer(text):
        if not found["value"].startswith(("$", "{", "<")):
            yield *found.span("value"), "PASSWORD"


def _value_group(found: re.Match[str]) -> str:
    return next(group for group in ("double", "single", "bare") if found[group] is not None)


def _variable_name(name: str) -> str:
    with_breaks = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return re.sub(r"\W+", "_", with_breaks).strip("_").upper()


def _free_name(name: str, value: str, secrets: dict[str, str]) -> str:
    """Add a secret under its own name, or under a numbered one if another value has that."""
    chosen = _variable_name(name)
    number = 1
    while secrets.setdefault(chosen, value) != value:
        number += 1
        chosen = f"{_variable_name(name)}_{number}"
    return chosen
