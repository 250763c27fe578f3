"""The lead and the annotators, and their tokens."""

import re
import secrets
from collections.abc import Sequence

from ehrtool.annotate.review.rows import LEAD
from ehrtool.annotate.review.state import StateTransaction
from ehrtool.errors import UsageError
from ehrtool.progress import Progress

_TOKEN_BYTES = 16
_NAME_PATTERN = r"\w[\w .·@+-]{0,39}"


def register_users(
    transaction: StateTransaction, annotators: Sequence[str], progress: Progress
) -> dict[str, str]:
    """Return the tokens of the lead and of `annotators`, by name. A name keeps its token.

    Without `annotators`, those of the last call stay.
    """
    for name in annotators:
        if not re.fullmatch(_NAME_PATTERN, name) or name.casefold() == LEAD:
            hint = f"Use up to 40 letters, digits, spaces and _ . @ + -, other than {LEAD}."
            raise UsageError(f"an annotator cannot be called {name!r}.", hint=hint)
    earlier = transaction.get_setting("annotators", [])
    names = list(dict.fromkeys(annotators)) or earlier
    if revoked := [name for name in earlier if name not in names]:
        progress.note(
            f"The links of {', '.join(revoked)} are disabled, and their work is kept. "
            "To enable one, name it again with `annotator=`."
        )
    tokens = {name: secrets.token_hex(_TOKEN_BYTES) for name in (LEAD, *names)}
    tokens |= transaction.get_setting("tokens", {})
    transaction.set_setting("tokens", tokens)
    transaction.set_setting("annotators", names)
    return {name: tokens[name] for name in (LEAD, *names)}
