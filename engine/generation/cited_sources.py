"""Finding, in today's sources, the lines and lore that a stored row was written from."""

from collections.abc import Iterable, Mapping
from functools import cached_property

import orjson

from ..hashing import digest
from ..recipes.interface import LORE_IDS, Role
from ..store.output import Output
from .kept_rows import KeptRow
from .reread_lines import reread_line_ids


class CitedSources:
    """One character's sources. `line_texts` are the hashes that were stored with the rows."""

    def __init__(
        self, role: Role, output: Output, line_texts: Mapping[str, str], *, written_by_model: bool
    ) -> None:
        self._role = role
        self._output = output
        self._line_texts = line_texts
        self._written_by_model = written_by_model

    def has_lore_of(self, row: KeptRow) -> bool:
        """Return whether the character still knows all the lore that the row rests on."""
        ids = orjson.loads(row.meta).get(LORE_IDS, ()) if LORE_IDS in row.meta else ()
        return self._role.knowledge.ids.issuperset(ids)

    def evidence_today(self, row: KeptRow) -> list[str] | None:
        """Return the ids that the cited lines have now, or None if the text of one has gone.

        An id also hashes the speaker and, for a short line, the line before it.
        """
        evidence = []
        for line_id in row.evidence:
            if line_id in self._role.left_out:
                # A teacher's own words stay when a character that it was shown becomes unseen.
                if not self._written_by_model:
                    return None
            # A user's recipe may cite something that never was a line.
            elif line_id not in self._role.index.by_id and line_id in self._line_texts:
                same_text = self._ids_by_text.get(self._line_texts[line_id])
                line_id = same_text or self._reread_ids.get(line_id)
                # A row that no teacher wrote is the lines themselves, so their speakers matter.
                if line_id is None or not self._written_by_model:
                    return None
            evidence.append(line_id)
        return evidence

    def line_texts_of(self, rows: Iterable[KeptRow]) -> dict[str, str]:
        """Return the hashes to store with these rows."""
        cited = {line_id for row in rows for line_id in row.evidence}
        lines = self._role.index.by_id
        return {
            line_id: self._line_texts.get(line_id) or digest(lines[line_id].text)
            for line_id in sorted(cited)
            if line_id in self._line_texts or line_id in lines
        }

    @cached_property
    def _reread_ids(self) -> dict[str, str]:
        return reread_line_ids(self._output, self._role.script)

    @cached_property
    def _ids_by_text(self) -> dict[str, str]:
        return {digest(line.text): line.line_id for line in reversed(self._role.script)}
