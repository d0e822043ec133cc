import re
import subprocess
import tomllib
from pathlib import Path

import msgspec
import pytest

from bayesd.config import Config, load_config
from bayesd.errors import ConfigError
from tests.support.programs import program

ROOT = Path(__file__).parents[1]
SHIPPED = ROOT / "config" / "bayesd.toml"


def names(settings):
    return {
        (section, *([key] if key else []))
        for section, keys in settings.items()
        for key in (keys if isinstance(keys, dict) else [""])
    }


def test_the_shipped_file_lists_every_setting_with_its_default():
    text = re.sub(r"(?m)^#(?=\w+ = )", "", SHIPPED.read_text())
    assert names(tomllib.loads(text)) == names(msgspec.to_builtins(Config()))
    defaults = re.sub(r"(?m)^.*# for example$", "", text)
    assert msgspec.convert(tomllib.loads(defaults), Config) == Config() == load_config(SHIPPED, {})


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("wokers = 2", "unknown setting `wokers`"),
        ("[proxy]\nrelay_to = 'x'", "proxy: unknown setting `relay_to`"),
        ("[server]\nworkers = 0", "server.workers"),
        ("[server]\nworkers = 'two'", "server.workers"),
        ("[server]\nnetworks = ['192.0.2.300']", "networks: '192.0.2.300'"),
        ('[server]\nhostname = "a\\r\\n250 b"', "server.hostname"),
        ("[proxy]\nlisten = 'localhost'", "proxy: listen: 'localhost' is not HOST:PORT"),
        ("[proxy]\nrelay = 'http://x:1'", "proxy: relay: 'http://x:1'"),
        ("[proxy]\nprotocol = 'uucp'", "proxy.protocol: must be one of 'smtp', 'lmtp'$"),
        ("[actions]\non_fault = 'drop'", "actions.on_fault: must be one of 'deliver', 'defer'$"),
        ("[scoring]\nscorer = 3", "scoring.scorer: must be one of 'linear', 'naive-bayes', 'fisher'$"),
        ("[server]\nsocket_mode = 660", "server.socket_mode: .* such as 0o660"),
        ("[server]\nsocket_mode = 440", "server.socket_mode: .* such as 0o660"),
        ("server = {socket_mode=400}", "server.socket_mode: .* such as 0o660"),
        ("[server]\nsocket_mode = '0660'", "server.socket_mode: .* such as 0o660"),
        ("[server]\nnetworks = [1]", r"server.networks\[0\]: Expected `str`"),
        ("[actions]\nreject_above = 15", "actions.reject_above"),
        ("[scoring]\nspam_cutoff = 0.2\nham_cutoff = 0.9", "ham_cutoff must not be above"),
        ("[limits]\nmessage_mb = 1000", "buffered_mb must not be below"),
        ("[cluster]\nurl = 'localhost'", "cluster.url"),
        ("\n\ndata = ", "line 3|end of document"),
    ],
)
def test_a_bad_setting_is_named_in_one_line(tmp_path, text, named):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(ConfigError, match=named) as caught:
        load_config(tmp_path / "bad.toml", {})
    assert "bad.toml" in str(caught.value)
    assert "\n" not in str(caught.value)


def test_flags_override_a_file_as_windows_saves_it(tmp_path):
    (tmp_path / "a.toml").write_bytes(b"\xef\xbb\xbf[server]\r\nworkers = 3\r\nhostname = 'mx'\r\n")
    server = load_config(tmp_path / "a.toml", {"server.workers": 2}).server
    assert (server.workers, server.hostname) == (2, "mx")


def test_systemd_accepts_the_unit():
    done = subprocess.run(
        [program("systemd-analyze"), "verify", ROOT / "systemd" / "bayesd.service"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "bayesd.service" not in done.stderr


def test_letter_case_does_not_matter_in_a_choice():
    config = load_config(None, {"proxy.protocol": "LMTP", "scoring.scorer": "Fisher", "data": "Store"})
    assert (config.proxy.protocol, config.scoring.scorer, config.data) == ("lmtp", "fisher", "Store")
