"""Reading this host, and planning all the changes."""

import tomlkit

from bayesd.config import Config
from bayesd.doctor.postconf import read_postfix
from bayesd.setup.authserv import plan_authserv_ids
from bayesd.setup.dovecot import obstacle, plan_dovecot, sites_own_dovecot
from bayesd.setup.host import Host
from bayesd.setup.listeners import turn_on
from bayesd.setup.plan import Plan
from bayesd.setup.postfix import plan_postfix
from bayesd.setup.recipes import recipe


def make_plan(host: Host, config: Config, switch: bool) -> Plan:
    """With `switch`, shadow mode ends."""
    plan = Plan(host.config_file, config)
    plan.set("data", str(host.data))
    postfix, dovecot = read_postfix(host.postfix), sites_own_dovecot(host.dovecot)
    if dovecot and (why := obstacle(dovecot)):
        plan.left_alone.append(why)
        dovecot = None
    if "http" in config.listeners:
        turn_on(plan, "http", postfix)
    if postfix:
        plan_postfix(plan, postfix, dovecot)
        plan_authserv_ids(plan, postfix)
    else:
        _plan_for_exim(plan)
    if switch:
        plan.set("headers.shadow", False)
        plan.reasons.append(
            "Shadow mode ends. Take the old filter out when you are sure, or keep it as docs/requests.md says."
        )
    if dovecot:
        plan_dovecot(plan, dovecot, host.account)
    _write_settings(plan)
    host.plan_service(plan)
    return plan


def _plan_for_exim(plan: Plan) -> None:
    address = turn_on(plan, "spamd", None)
    if not plan.config.proxy.relay:
        plan.set("proxy.listen", "off")
    place = {"127.0.0.1 7830": address if isinstance(address, str) else "{} {}".format(*address)}
    plan.left_alone.append(
        "There is no Postfix here, so bayesd will serve SpamAssassin's protocol. For Exim, add these lines:\n\n"
        f"{recipe('config/exim/main.conf', place)}\n{recipe('config/exim/acl_data.conf')}"
    )


def _write_settings(plan: Plan) -> None:
    """The operator's comments and other settings stay as they are."""
    file = plan.config_file
    text = file.read_text(encoding="utf-8-sig") if file.exists() else recipe("config/bayesd.toml")
    document = tomlkit.parse(text)
    for name, value in ({"data": str(plan.config.data_dir)} | plan.settings).items():
        section, _, key = name.rpartition(".")
        table = document.setdefault(section, tomlkit.table()) if section else document
        if table.get(key) != value:
            table[key] = value
    if tomlkit.dumps(document) != text:
        plan.write(file, tomlkit.dumps(document))
