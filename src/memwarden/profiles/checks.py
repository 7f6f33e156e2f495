"""Rules that are well-formed and would still leak or break. Each is an error at load."""

import re

from memwarden.config.document import Invalid
from memwarden.policy.model import Action
from memwarden.profiles.route import accepted, selectors, sources
from memwarden.profiles.schema import Document, Filter, Rule, Selector
from memwarden.profiles.terms import Pattern
from memwarden.wire.fields import EACH, Field

_OWN_PATHS = ("healthz", "readyz", "admin", "memwarden")
_OWN_HEADERS = re.compile(
    r"(proxy-)?authorization|cookie|host|connection|upgrade|expect|user-agent|te|trailer"
    r"|transfer-encoding|accept(-encoding)?|content-(length|type|encoding)"
)


def check_rule(key: str, rule: Rule, profile: Document) -> Action:
    """Returns the rule's action, which by then is known to be set."""
    if not rule.match:
        raise Invalid(f"{key}.match", "is required")
    if rule.action is None:
        raise Invalid(f"{key}.action", "is required")
    _check_scope(key, rule, profile)
    for selector in selectors(rule):
        _check_selector(f"{key}.{'resource' if selector is rule.resource else 'also'}", selector)
    _check_pins(f"{key}.pin", rule)
    for field in (*accepted(rule), *rule.pin):
        if field.steps[0] == "header" and _OWN_HEADERS.fullmatch(field.steps[1]):
            raise Invalid(key, f"{field} is the gateway's own to send or withhold")
    for pattern in rule.match:
        if pattern.segments[0] in _OWN_PATHS:
            raise Invalid(f"{key}.match", f"/{pattern.segments[0]} belongs to the gateway itself")
        _check_variables(f"{key}.match", pattern, rule)
    for index, each in enumerate(rule.filter):
        _check_filter(f"{key}.filter[{index}]", each)
    for name, fields in (("returns", rule.returns), ("unfiltered", rule.unfiltered)):
        for field in fields:
            _require_in_body(f"{key}.{name}", field)
            if field.many:
                raise Invalid(f"{key}.{name}", f"{field} may not go through a list")
    if any(field.steps[-1] == EACH for field in rule.effects):
        raise Invalid(f"{key}.effects", "a field must end in a key")
    if (rule.sessions or any(each.session for each in rule.filter)) and not rule.session_owner:
        raise Invalid(f"{key}.session_owner", "is required where a route names sessions")
    if rule.cache and not rule.action.changes_nothing:
        raise Invalid(f"{key}.cache", f"a {rule.action} cannot be cached")
    if rule.cache and any(each.check for each in rule.filter):
        raise Invalid(f"{key}.cache", "a reply whose items are checked one by one cannot be cached")
    return rule.action


def _check_scope(key: str, rule: Rule, profile: Document) -> None:
    looks_up = selectors(rule) or rule.credential or any(each.check for each in rule.filter)
    if looks_up and profile.directory is None:
        raise Invalid(key, "resource, also, credential and check need the profile's directory")
    if rule.resource:
        return
    if rule.also or any(source.name.startswith("resource.") for source in sources(rule)):
        raise Invalid(f"{key}.resource", "is required, because the route refers to it")
    if all(source.name != "actor.user" for source in rule.pin.values()):
        raise Invalid(
            key, "nothing confines this route to its caller; name a resource, or pin actor.user"
        )


def _check_selector(key: str, selector: Selector) -> None:
    if not selector.places:
        raise Invalid(key, "needs an id, or a team and an agent")
    if any(places and places.first.many for places in (selector.team, selector.agent)):
        raise Invalid(key, "only id may go through a list")
    if selector.trim and not (selector.id and selector.id.first.steps[-1] == EACH):
        raise Invalid(f"{key}.trim", "applies to a list of ids, such as body.ids[]")


def _check_pins(key: str, rule: Rule) -> None:
    judged = [places.first.steps for each in selectors(rule) for places in each.places]
    batch = rule.resource and rule.resource.id and rule.resource.id.first.many
    for field, source in rule.pin.items():
        if field.steps[-1] == EACH or field.steps == ("body",):
            raise Invalid(key, f"{field} must end in a key")
        if any(steps[: len(field.steps)] == field.steps for steps in judged):
            raise Invalid(key, f"{field} would replace an id after it was judged")
        if batch and source.name.startswith("resource."):
            raise Invalid(key, f"{source.name} has no single value in a batch")


def _check_variables(key: str, pattern: Pattern, rule: Rule) -> None:
    judged = [places.first for each in selectors(rule) for places in each.places]
    named = {f.steps[1] for f in (*judged, *rule.pin, *rule.accept) if f.steps[0] == "path"}
    variables = set(pattern.variables.values())
    if loose := variables - named:
        raise Invalid(key, f"path.{min(loose)} must be judged, pinned or accepted")
    if absent := named - variables:
        raise Invalid(key, f"{pattern.text} has no variable {{{min(absent)}}}")


def _check_filter(key: str, each: Filter) -> None:
    _require_in_body(f"{key}.items", each.items)
    is_list = each.items.many
    if EACH in each.items.steps[:-1]:
        raise Invalid(f"{key}.items", "only the last step may be []")
    if not (each.match or each.check):
        raise Invalid(key, "needs match or check")
    if each.check and not (each.id and is_list):
        raise Invalid(f"{key}.check", "needs a list of items, and their id")
    if each.total:
        _require_in_body(f"{key}.total", each.total)
        if each.total.many or not is_list:
            raise Invalid(f"{key}.total", "must be one number beside a list of items")


def _require_in_body(key: str, field: Field) -> None:
    if field.steps[0] != "body":
        raise Invalid(key, f"{field} is not in the reply's body")
