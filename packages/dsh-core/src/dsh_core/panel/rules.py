"""`/dsh-<namespace>/state` and `/rules`: one plugin's settings in one session, for scripts."""

from collections.abc import Mapping
from typing import Any

from dsh_core.api.words import Words
from dsh_core.model.jsonio import Json
from dsh_core.panel.settings import Scope, fields_of
from dsh_core.runtime.host import Host
from dsh_core.runtime.settings.spelling import find_name


def rules_state(host: Host, namespace: str, scope: Scope) -> Json:
    fields = fields_of(host, scope.resolve(host), namespace).values()
    return {
        "sessionId": scope.session,
        "rules": {field["key"]: field["value"] for field in fields},
        "origins": {field["key"]: field["origin"] for field in fields},
        "defs": [_definition(field) for field in fields],
    }


def _definition(field: Json) -> Json:
    label, hint = field["label"], field["help"] or Words("")
    words = {"en": label.en, "zh": label.say("zh"), "enHint": hint.en, "zhHint": hint.say("zh")}
    return {key: field[key] for key in ("key", "default", "parent", "rule")} | words


def put_rules(host: Host, namespace: str, scope: Scope, rules: Mapping[str, Any]) -> list[str]:
    """Returns the unknown keys, which are skipped so that an older client can still save."""
    names = host.settings.models[namespace].model_fields
    known = {key: value for key, value in rules.items() if find_name(key, names)}
    host.settings.save(scope.name, namespace, known)
    return [key for key in rules if key not in known]
