"""Every setting, with its type and default. config/bayesd.toml says what each one means."""

import os
import re
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import msgspec
from msgspec import Meta

from bayesd.address import Address, NextHop, parse_address, parse_relay
from bayesd.errors import ConfigError

SYSTEM_FILE = Path("/etc/bayesd/bayesd.toml")
OFF = "off"
MB = 1024 * 1024
_CHOICES = ("protocol", "on_fault", "scorer")
_DECIMAL_MODE = r"""(?m)^[^#\n]*\bsocket_mode["']?\s*=\s*(?!0o)[+\d]"""

Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0)]
Probability = Annotated[float, Meta(gt=0, lt=1)]


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


def _check(name: str, parse: Callable[[str], object], value: str) -> None:
    try:
        parse(value)
    except (ValueError, RuntimeError) as error:  # the latter for ~ with no home
        raise ValueError(f"{name}: {error}") from None


class Listening(Section, frozen=True):
    listen: str = OFF

    def __post_init__(self) -> None:
        if self.listen != OFF:
            _check("listen", parse_address, self.listen)


class Server(Section, frozen=True):
    workers: Annotated[int, Meta(ge=1, le=64)] = 1
    hostname: Annotated[str, Meta(pattern=r"^[!-~]*\Z")] = ""
    networks: tuple[str, ...] = ("127.0.0.0/8", "::1/128")
    accounts: tuple[str, ...] = ("postfix", "Debian-exim", "exim", "smmta", "dovecot", "vmail")
    socket_mode: Annotated[int, Meta(ge=0, le=0o777)] = 0o660

    def __post_init__(self) -> None:
        from ipaddress import ip_network

        for network in self.networks:
            _check("networks", ip_network, network)


class Proxy(Listening, frozen=True):
    listen: str = "127.0.0.1:10025"
    protocol: Literal["smtp", "lmtp"] = "smtp"
    tls_certificate: str = ""
    tls_key: str = ""
    relay: str = ""
    relay_starttls: bool = False
    relay_ca_file: str = ""
    relay_timeout: Seconds = 60

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.relay:
            _check("relay", parse_relay, self.relay)


class Http(Listening, frozen=True):
    listen: str = "127.0.0.1:8825"
    hosts: tuple[str, ...] = ()


class Milter(Listening, frozen=True):
    learn_outgoing: bool = False


class Spamd(Listening, frozen=True):
    allow_tell: bool = False


class Actions(Section, frozen=True):
    reject_above: Probability | None = None
    on_fault: Literal["deliver", "defer"] = "deliver"


class Headers(Section, frozen=True):
    shadow: bool = False
    spam_level: bool = False
    bogosity: bool = False
    keep_spam_flag: bool = False


class OtherFilter(Section, frozen=True):
    learn_spam: tuple[str, ...] = ()
    learn_ham: tuple[str, ...] = ()


class Scoring(Section, frozen=True):
    scorer: Literal["linear", "naive-bayes", "fisher"] = "linear"
    alpha: Annotated[float, Meta(ge=0, le=1e9)] = 1.0
    table_bits: Annotated[int, Meta(ge=12, le=26)] = 20
    spam_cutoff: Probability | None = None
    ham_cutoff: Probability | None = None

    def __post_init__(self) -> None:
        if self.spam_cutoff and self.ham_cutoff and self.ham_cutoff > self.spam_cutoff:
            raise ValueError("ham_cutoff must not be above spam_cutoff")


class Users(Section, frozen=True):
    delimiters: str = "+"
    default_domain: str = ""
    local_domains: tuple[str, ...] = ()
    alias_file: str = ""


class Senders(Section, frozen=True):
    authserv_ids: tuple[str, ...] = ()
    correspondent_days: Annotated[float, Meta(ge=0, le=3650)] = 180

    def __post_init__(self) -> None:
        for name in self.authserv_ids:
            if not re.fullmatch(r'[^\s;,()"*]+', name):
                raise ValueError(f"authserv_ids: {name!r} is not the first word of an Authentication-Results field")


class Traps(Section, frozen=True):
    addresses: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for address in self.addresses:
            if not re.fullmatch(r"[^\s@<>,;*]+@[^\s@<>,;*]+\.[^\s@<>,;*]+", address):
                raise ValueError(f"addresses: {address!r} is not one whole address, such as old-list@example.com")


class Folders(Section, frozen=True):
    junk: tuple[str, ...] = ()
    trash: tuple[str, ...] = ()


class Dovecot(Section, frozen=True):
    doveadm: Annotated[str, Meta(pattern=r"\S")] = "doveadm"
    api_url: Annotated[str, Meta(pattern=r"^(|https?://[\w.:\[\]-]+(/[!-~]*)?)\Z")] = ""
    api_key_file: str = ""

    def __post_init__(self) -> None:
        _check("doveadm", shlex.split, self.doveadm)
        if self.api_url and not self.api_key_file:
            raise ValueError("api_url needs api_key_file")


class Store(Section, frozen=True):
    max_lessons: Annotated[int, Meta(ge=100)] = 1_000_000
    receipt_days: Annotated[float, Meta(ge=0)] = 14
    receipt_mb: Annotated[int, Meta(ge=0)] = 2048
    auto_lessons: Annotated[int, Meta(ge=0)] = 20_000


class Limits(Section, frozen=True):
    message_mb: Count = 64
    buffered_mb: Count = 512
    recipients: Count = 1000
    connections: Count = 2000
    idle_seconds: Seconds = 300
    message_seconds: Seconds = 600

    def __post_init__(self) -> None:
        if self.buffered_mb < self.message_mb:
            raise ValueError("buffered_mb must not be below message_mb")

    @property
    def message_size(self) -> int:
        return self.message_mb * MB


class Cluster(Section, frozen=True):
    url: Annotated[str, Meta(pattern=r"^(|(rediss?(\+sentinel)?|unix)://.+)$")] = ""


class Config(Section, frozen=True):
    data: Annotated[str, Meta(min_length=1)] = "~/.local/share/bayesd"
    server: Server = msgspec.field(default_factory=Server)
    proxy: Proxy = Proxy()
    feedback: Listening = Listening()
    http: Http = Http()
    milter: Milter = Milter()
    spamd: Spamd = Spamd()
    actions: Actions = Actions()
    headers: Headers = Headers()
    other_filter: OtherFilter = OtherFilter()
    scoring: Scoring = Scoring()
    users: Users = Users()
    senders: Senders = Senders()
    traps: Traps = Traps()
    folders: Folders = Folders()
    dovecot: Dovecot = Dovecot()
    store: Store = Store()
    limits: Limits = Limits()
    cluster: Cluster = Cluster()

    @property
    def data_dir(self) -> Path:
        try:
            return Path(self.data).expanduser().absolute()
        except RuntimeError:
            raise ConfigError(f"data: there is no home folder for {self.data}") from None

    @property
    def listeners(self) -> dict[str, Address]:
        """The address of each listener that is on, by the name of its section."""
        sections = ((name, getattr(self, name)) for name in self.__struct_fields__)
        return {
            name: parse_address(section.listen)
            for name, section in sections
            if isinstance(section, Listening) and section.listen != OFF
        }

    @property
    def next_hop(self) -> NextHop | Path:
        """The server that takes filtered mail, or the Maildir that does."""
        return parse_relay(self.proxy.relay) if self.proxy.relay else self.data_dir / "Maildir"

    @property
    def hostname(self) -> str:
        return self.server.hostname or os.uname().nodename


def load_config(file: Path | None, overrides: Mapping[str, Any]) -> Config:
    """Read the file, or the system's if there is one, and apply overrides such as {"proxy.listen": ...}."""
    if file is None and os.path.exists(SYSTEM_FILE):  # noqa: PTH110 - Path.exists raises if the folder is closed to us
        file = SYSTEM_FILE
    settings = _read_toml(file) if file else {}
    _convert(settings, f"{file}: ")  # alone first, so that a fault is blamed on the right source
    for name, value in overrides.items():
        section, _, key = name.rpartition(".")
        (settings.setdefault(section, {}) if section else settings)[key] = value
    return _convert(settings, "")


def _read_toml(file: Path) -> dict[str, Any]:
    import tomllib

    try:
        text = file.read_text(encoding="utf-8-sig")
        if re.search(_DECIMAL_MODE, text):  # TOML would read 440 as the mode 0o670
            raise ValueError(f"server.socket_mode: {_what_to_write('server.socket_mode')}")
        return tomllib.loads(text)
    except OSError as error:
        raise ConfigError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeError:
        raise ConfigError(f"{file}: not UTF-8 text; save it as UTF-8") from None
    except ValueError as error:
        raise ConfigError(f"{file}: {error}") from None


def _in_lower_case(settings: dict[str, Any]) -> dict[str, Any]:
    """Letter case does not matter in a value that is one of a few words."""
    lowered = {}
    for key, value in settings.items():
        if isinstance(value, dict):
            value = _in_lower_case(value)
        lowered[key] = value.lower() if key in _CHOICES and isinstance(value, str) else value
    return lowered


def _convert(settings: dict[str, Any], source: str) -> Config:
    try:
        return msgspec.convert(_in_lower_case(settings), Config)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        place = place.rstrip("`")
        problem = _what_to_write(place) or re.sub("^Object contains unknown field", "unknown setting", problem)
        raise ConfigError(f"{source}{place}{': ' if place else ''}{problem}") from None


def _what_to_write(setting: str) -> str | None:
    """For the settings where msgspec's own words would not tell."""
    if setting == "server.socket_mode":
        return "must be an octal number up to 0o777, such as 0o660, with the 0o and without quotes"
    section, _, key = setting.partition(".")
    kind = get_type_hints(get_type_hints(Config)[section]).get(key) if key else None
    return f"must be one of {', '.join(map(repr, get_args(kind)))}" if get_origin(kind) is Literal else None
