"""The one answer to "is this name or type public?"."""

from dllaudit.audit.public.scope import Scope

__all__ = ["Scope"]
