"""Rules that are well-formed and would still leak or break. Each is an error at load."""

import re
from collections.abc import Sequence

from memwarden.config.document import Invalid
from memwarden.policy.model import Action
from memwarden.profiles.route import accepted, selectors, sources
from memwarden.profiles.schema import Document, Filter, Public, Rule, Selector
from memwarden.profiles.terms import RPC, Pattern
from memwarden.wire.fields import EACH, Field

_OWN_PATHS = ("healthz", "readyz", "admin", "memwarden")
_OWN_HEADERS = re.compile(
    r"(proxy-)?authorization|cookie|host|connection|upgrade|expect|user-agent|te|trailer"
    r"|mcp-.*|transfer-encoding|accept(-encoding)?|content-(length|type|encoding)"
)


def check_rule(key: str, rule: Rule, patterns: Sequence[Pattern], profile: Document) -> Action:
    """Returns the rule's action, which by then is known to be set."""
    if rule.case:
        raise Invalid(f"{key}.case", "a case has no cases of its own")
    if rule.action is None:
        raise Invalid(f"{key}.action", "is required")
    _check_scope(key, rule, profile)
    for selector in selectors(rule):
        _check_selector(f"{key}.{'resource' if selector is rule.resource else 'also'}", selector)
    _check_pins(f"{key}.pin", rule)
    for field in (*accepted(rule), *rule.pin):
        if field.steps[0] == "header" and _OWN_HEADERS.fullmatch(field.steps[1]):
            raise Invalid(key, f"{field} is the gateway's own to send or withhold")
    for pattern in patterns:
        if pattern.is_http:
            _require_not_ours(f"{key}.match", pattern)
            _check_variables(f"{key}.match", pattern, rule)
        elif rule.stream or rule.mcp or rule.capture:
            raise Invalid(key, f"stream, capture and mcp are for paths, and not for {pattern.text}")
        elif pattern.method == RPC and not pattern.segments[0].startswith(
            ("resources/", "prompts/")
        ):
            raise Invalid(f"{key}.match", "RPC opens only methods under resources/ and prompts/")
    for index, each in enumerate(rule.filter):
        _check_filter(f"{key}.filter[{index}]", each)
    for field in (
        *rule.has,
        *rule.when,
        *rule.yourself,
        *filter(None, [rule.sign_in, rule.own_key]),
    ):
        if field.many:
            raise Invalid(key, f"{field} may not go through a list")
    for name in ("returns", "optional", "unfiltered", "errors"):
        for field in getattr(rule, name):
            _require_in_body(f"{key}.{name}", field)
            if field.many:
                raise Invalid(f"{key}.{name}", f"{field} may not go through a list")
    if any(field.steps[-1] == EACH for field in rule.effects):
        raise Invalid(f"{key}.effects", "a field must end in a key")
    if (rule.sessions or any(each.session for each in rule.filter)) and not rule.session_owner:
        raise Invalid(f"{key}.session_owner", "is required where a route names sessions")
    if rule.cache and not rule.action.changes_nothing:
        raise Invalid(f"{key}.cache", f"a {rule.action} cannot be cached")
    roams = rule.hook and not rule.resource  # its reply is not retired with one resource's data
    if rule.cache and (roams or rule.paging or any(each.check for each in rule.filter)):
        raise Invalid(f"{key}.cache", "a reply with a check, paging or a hook cannot be cached")
    if rule.paging and not (
        rule.action.changes_nothing and [each.items.many for each in rule.filter] == [True]
    ):
        raise Invalid(f"{key}.paging", "needs a read with one filter, of a list")
    if rule.changes_facts and rule.action.changes_nothing:
        raise Invalid(f"{key}.changes_facts", f"a {rule.action} changes nothing")
    _check_ledger(key, rule, profile)
    _check_stored(key, rule)
    if rule.stream and (rule.cache or rule.paging):
        raise Invalid(f"{key}.stream", "a stream can be neither cached nor paged")
    if rule.stream == "body" and (rule.filter or rule.claim):
        raise Invalid(f"{key}.stream", "a body that is passed on as it comes cannot be read")
    for index, each in enumerate(rule.events):
        _check_filter(f"{key}.events[{index}]", each)
        if rule.stream != "events" or each.check:
            raise Invalid(f"{key}.events[{index}]", 'needs stream = "events", and match alone')
    reads_reply = (
        rule.filter,
        rule.claim,
        rule.returns,
        rule.optional,
        rule.unfiltered,
        rule.paging,
    )
    if rule.opaque and any(reads_reply):
        raise Invalid(f"{key}.opaque", "a reply that passes unread cannot be filtered or claimed")
    if rule.mcp and (
        rule.action is not Action.READ or rule.hook or rule.stream or any(reads_reply)
    ):
        raise Invalid(
            f"{key}.mcp", 'an endpoint has action = "read", and at most a resource and pins'
        )
    if rule.sign_in and not profile.clients:
        raise Invalid(f"{key}.sign_in", "needs the profile's clients table")
    return rule.action


def check_public(key: str, public: Public) -> None:
    for pattern in public.match:
        _require_not_ours(f"{key}.match", pattern)
        if pattern.method != "GET":
            raise Invalid(f"{key}.match", "only a GET can be public")
    for field in public.keep:
        _require_in_body(f"{key}.keep", field)


def _check_stored(key: str, rule: Rule) -> None:
    judged = [places.first.steps for each in selectors(rule) for places in each.places]
    for field in rule.stored:
        if any(steps[: len(field.steps)] == field.steps for steps in judged):
            raise Invalid(f"{key}.stored", f"{field} holds an id, which redaction must not change")
        if any(
            other is not field and other.steps == field.steps[: len(other.steps)]
            for other in rule.stored
        ):
            raise Invalid(f"{key}.stored", f"{field} is named twice, or lies within another")
    if (rule.capture or rule.longest) and not rule.stored:
        raise Invalid(f"{key}.stored", "is required with capture and longest")
    content = rule.security.content if rule.security else ()
    for name, fields in (("longest", rule.longest), ("security.content", content)):
        for field in fields:
            if not any(each.steps == field.steps[: len(each.steps)] for each in rule.stored):
                raise Invalid(f"{key}.{name}", f"{field} is not stored, so it is never searched")
    for field in (rule.security and rule.security.unindexed) or ():
        if field.steps[-1] == EACH or field.steps == ("body",):
            raise Invalid(f"{key}.security.unindexed", f"{field} must end in a key")
    if rule.capture and rule.action and rule.action.changes_nothing:
        raise Invalid(f"{key}.capture", "is for a write")
    if rule.capture and EACH in rule.capture.events.steps[:-1]:
        raise Invalid(f"{key}.capture.events", "only the last step may be []")


def _check_ledger(key: str, rule: Rule, profile: Document) -> None:
    for claim in rule.claim:
        _require_in_body(f"{key}.claim", claim.id)
        if claim.kind not in profile.kinds:
            raise Invalid(f"{key}.claim", f"there is no [kinds.{claim.kind}]")
    for selector in selectors(rule):
        if not (selector.creates or (rule.releases and selector is rule.resource)):
            continue
        kind, action = profile.kinds.get(selector.kind), getattr(selector, "action", rule.action)
        # An endpoint's path may name a thing that only a later tool call will create.
        if kind is None or (action and action.only_shows and not rule.mcp):
            raise Invalid(key, f"creates and releases need a write, and a [kinds.{selector.kind}]")
        if selector.creates and not (kind.path and selector.id and not selector.id.first.many):
            cause = "needs one id, and the kind's path, to ask the kernel whether that id is new"
            raise Invalid(f"{key}.resource.creates", cause)


def _require_not_ours(key: str, pattern: Pattern) -> None:
    if pattern.segments[0] in _OWN_PATHS:
        raise Invalid(key, f"/{pattern.segments[0]} belongs to the gateway itself")


def _check_scope(key: str, rule: Rule, profile: Document) -> None:
    checks = [each.check for each in rule.filter]
    if (selectors(rule) or rule.credential or rule.hook or any(checks)) and not profile.directory:
        raise Invalid(key, "resource, credential, hook and check need the profile's directory")
    if rule.resource:
        is_batch = rule.resource.id and rule.resource.id.first.many
        if is_batch and (rule.credential == "owner" or any(each.within for each in rule.also)):
            raise Invalid(key, "within and the owner's credential need a single resource")
        return
    refers_to_it = rule.releases or rule.exclusive or rule.credential == "owner"
    is_outer = any(each.within or each.action is Action.BIND for each in rule.also)
    # Sessions that only a reply's one checked record names belong to what that record stands for.
    of_record = not rule.sessions and all(
        each.check and not each.items.many for each in rule.filter if each.session
    )
    needed = (each for each in sources(rule) if not (of_record and each is rule.session_owner))
    if refers_to_it or is_outer or any(source.needs_resource for source in needed):
        raise Invalid(f"{key}.resource", "is required, because the route refers to it")
    acts_as_caller = (
        profile.per_person
        or rule.mcp
        or rule.yourself
        or rule.claim
        or (rule.anyone and rule.hook)
        or rule.credential == "actor"
        or any(source.name == "actor.user" for source in rule.pin.values())
    )
    # Checking a reply comes too late for a write.
    is_read = rule.action is not None and rule.action.changes_nothing
    if not (acts_as_caller or (is_read and (rule.anyone or (checks and all(checks))))):
        raise Invalid(
            key, "nothing confines this route to its caller; name a resource, or pin actor.user"
        )


def _check_selector(key: str, selector: Selector) -> None:
    if not selector.places:
        raise Invalid(key, "needs an id, or a team and an agent")
    if any(places and places.first.many for places in (selector.team, selector.agent)):
        raise Invalid(key, "only id may go through a list")
    ids = selector.id.first if selector.id else None
    if selector.trim and not (ids and EACH not in ids.steps[:-1]):
        raise Invalid(f"{key}.trim", "applies to an id or a list of ids, such as body.ids[]")


def _check_pins(key: str, rule: Rule) -> None:
    judged = [places.first.steps for each in selectors(rule) for places in each.places]
    batch = rule.resource and rule.resource.id and rule.resource.id.first.many
    for field, source in rule.pin.items():
        if field.steps[-1] == EACH or field.steps == ("body",):
            raise Invalid(key, f"{field} must end in a key")
        replaces = any(steps[: len(field.steps)] == field.steps for steps in judged)
        if replaces and not source.name.startswith("stored."):
            raise Invalid(key, f"{field} would replace an id after it was judged")
        if batch and source.needs_resource:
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
    if not (each.match or each.check or each.security is not None):
        raise Invalid(key, "needs match, check or security")
    if each.security is not None and not is_list:
        raise Invalid(f"{key}.security", "needs a list of items")
    if each.check and not each.id:
        raise Invalid(f"{key}.check", "needs the items' id")
    if each.check and each.check.keep and not is_list:
        raise Invalid(f"{key}.check.keep", "needs a list of items")
    if each.total:
        _require_in_body(f"{key}.total", each.total)
        if each.total.many or not is_list:
            raise Invalid(f"{key}.total", "must be one number beside a list of items")


def _require_in_body(key: str, field: Field) -> None:
    if field.steps[0] != "body":
        raise Invalid(key, f"{field} is not in the reply's body")
