"""All the checks, in the order in which mail and then feedback meet the parts."""

from collections.abc import Iterator
from pathlib import Path

from bayesd.config import Config
from bayesd.doctor.dovecot import check_dovecot
from bayesd.doctor.feedback import check_feedback
from bayesd.doctor.findings import Finding, fault
from bayesd.doctor.health import check_outcomes
from bayesd.doctor.network import check_listeners, check_next_hop
from bayesd.doctor.postfix import check_postfix
from bayesd.doctor.site import find_site
from bayesd.doctor.store import check_access, check_model, check_permissions, check_settings
from bayesd.engine.engine import Engine
from bayesd.errors import BayesdError, ConfigError, TemporaryError


def examine(config: Config, postfix_folder: Path | None, dovecot_folder: Path | None) -> Iterator[Finding]:
    if closed := check_access(config.data_dir):
        yield closed
        return
    site = find_site(config)
    yield from check_settings(site)
    yield from check_permissions(config.data_dir)
    yield from check_listeners(site)
    if "proxy" in site.listeners or config.proxy.relay:
        yield from check_next_hop(site)
    by_mail = yield from check_postfix(site, postfix_folder)
    by_moves = yield from check_dovecot(site, dovecot_folder)
    try:
        engine = Engine(config)
        try:
            yield from check_model(engine)
            yield from check_outcomes(engine)
            yield from check_feedback(site, engine, by_mail, by_moves)
        finally:
            engine.close()
    except ConfigError:
        pass  # check_settings has named it
    except TemporaryError as error:
        yield fault(str(error), "see to that, and run the doctor again")
    except BayesdError as error:
        yield fault(
            str(error), "name the daemon's store with --config or --data; `bayesd check` examines a damaged one"
        )
