"""Which names the code in headers uses. A consumer compiles that code, and so imports them."""

from collections import ChainMap, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, lru_cache

from dllaudit.audit.declared.classes import Classes
from dllaudit.model.headers import Header
from dllaudit.names.index import Bases


class Uses:
    """Goes by words, so code that uses one overload or namesake counts for all that it sees."""

    def __init__(self, headers: Sequence[Header], classes: Classes) -> None:
        self._classes = classes
        self._macros: dict[str, list[str]] = defaultdict(list)
        # The words of each class's code, with that of the classes within it.
        self._by_class: dict[str, list[str]] = defaultdict(list)
        self._texts: list[str] = []
        for contents in (header.contents for header in headers):
            for name, words in contents.macros.items():
                self._macros[name].append(words)
            for scope, words in contents.uses.items():
                self._texts.append(words)
                for name in scope.split("::"):
                    self._by_class[name].append(words)
        self.within = lru_cache(16)(self._words_within)

    @cached_property
    def anywhere(self) -> set[str]:
        """The words of all inline and template code, and of all macros."""
        texts = [*self._texts, *(text for texts in self._macros.values() for text in texts)]
        return {word for text in texts for word in text.split()}

    def is_used(self, name: Bases, is_private: bool = False) -> bool:
        """Whether code that may refer to this function or variable has its name.

        Only its class and that class's friends may refer to a private member.
        """
        words = self.within(name[:-1]) if is_private and len(name) > 1 else self.anywhere
        leaf = name[-1].lstrip("~")
        if leaf.startswith(("operator", "`")) and not leaf.isidentifier():
            # No word shows the use of an operator, so that of its class stands for it.
            return len(name) > 1 and name[-2] in words
        return leaf in words

    def _words_within(self, scope: Bases) -> Collection[str]:
        friends = [name for placed in self._classes.named(scope) for name in placed.head.friends]
        texts = [text for name in (scope[-1], *friends) for text in self._by_class.get(name, ())]
        # A friend function's body may stand outside any class.
        has_function = any(not self._classes.ending_in((name,)) for name in friends)
        return ChainMap(self._words_of(texts), self._outside_classes if has_function else {})

    @cached_property
    def _outside_classes(self) -> dict[str, None]:
        return self._words_of(self._by_class.get("", ()))

    def _words_of(self, texts: Iterable[str]) -> dict[str, None]:
        """Collect the words of this code, and of the macros that it expands."""
        found = {word for text in texts for word in text.split()}
        pending = list(found)
        for word in pending:
            new = {each for text in self._macros.get(word, ()) for each in text.split()} - found
            found |= new
            pending += new
        return dict.fromkeys(found)
