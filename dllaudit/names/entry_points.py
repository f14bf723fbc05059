"""The functions that Windows or a host program looks up in each DLL of a kind."""

import re

from dllaudit.names.linker_name import signature_of

_OF_LOADER = re.compile(r"_*(?:DllMain(?:CRTStartup)?|DllEntryPoint|CRT_INIT)")
_OF_HOST = re.compile(
    r"Dll(?!Main|EntryPoint)[A-Z]\w+|ServiceMain|PyInitU?_\w+|JNI_On\w+|Java_\w+|luaopen_\w+"
    r"|R_init_\w+|napi_register_module_\w+|node_api_module_\w+|node_register_module_\w+"
    r"|qt_plugin_\w+|mexFunction|mexfilerequiredapiversion"
)


def is_loaders_entry_point(name: str) -> bool:
    """Whether it is what Windows calls on loading, by an address in the header and not by name."""
    return _OF_LOADER.fullmatch(signature_of(name).qualified_name) is not None


def is_hosts_entry_point(name: str) -> bool:
    """Whether a host looks it up by name in a plug-in, as Python does `PyInit_geo`."""
    return _OF_HOST.fullmatch(signature_of(name).qualified_name) is not None


def is_entry_point(name: str) -> bool:
    """Whether it belongs to its DLL alone, so that a namesake in another cannot stand in for it."""
    return is_loaders_entry_point(name) or is_hosts_entry_point(name)
