from typing import Any


class Bunch(dict[str, Any]):
    """A dict whose keys are also attributes.

    >>> Bunch(answer=42).answer
    42
    """

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"Bunch: no key {name!r}; there are {list(self)}") from None

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value

    def __dir__(self) -> list[str]:
        return list(self)
