"""What a build does not owe to an object, and which DLLs it need not bring."""

import pytest

from tests.support import forge
from tests.support.cli import run, run_json, write

PLATFORM_NAMES = {
    "x64": """
        _time64 _setmode _invoke_watson _Mbrtowc getsockname CloseHandle in6addr_any IID_IUnknown
        __security_cookie __chkstk _tls_index __std_find_trivial_1 strdup snprintf _CrtDbgReport
        PyLong_FromLong _Py_NoneStruct _Py_DecRefShared ??2@YAPEAX_K@Z ??_7type_info@@6B@
        ??3@YAXPEAX_KW4align_val_t@std@@@Z ??_L@YAXPEAX_K1P6AX0@Z2@Z ?nothrow@std@@3Unothrow_t@1@B
        ?_Facet_Register@std@@YAXPEAV_Facet_base@1@@Z ?terminate@@YAXXZ
        ?flush@?$basic_ostream@DU?$char_traits@D@std@@@std@@QEAAAEAV12@XZ
        _ZNSo3putEc _Znwy ___chkstk_ms __mingw_vfprintf _You_must_link_with_Microsoft_OpenMP_library
    """,
    "x86": """
        __time64 _CloseHandle@4 _wsprintfW @__security_check_cookie@4 __alldiv __ftol2_sse __CIsin
        __except_handler4 _PyLong_FromLong ??2@YAPAXI@Z ?_Xlength_error@std@@YAXPBD@Z __Znwj
        ?flush@?$basic_ostream@DU?$char_traits@D@std@@@std@@QAEAAV12@XZ
    """,
}
LOOKALIKES = """
    __geo_init _Geo_lock InitGeoDevice IID_IGeoShape PyGeo_New omp_geo_threads DllGetClassObject
    strcasecmp pthread_create __iob_func ?terminate@@YAXH@Z ??2@YAPEAX_KAEAUArena@geo@@@Z
    ??$swap@UBox@geo@@@std@@YAXAEAUBox@geo@@0@Z ??$_Destroy@UBox@geo@@@std@@YAXPEAUBox@geo@@@Z
    ?clear@?$vector@HV?$allocator@H@std@@@std@@QEAAXXZ _ZSt4swapIN3geo3BoxEEvRT_S3_
"""


def missing(names, exports=("geo_area", "CloseWindow"), machine="x64"):
    """Those of an object's references that `check` holds against the build."""
    write("build/geo.dll", forge.dll(exports, machine=machine))
    used = f"_{exports[0]}" if machine == "x86" else exports[0]
    done = run_json(
        "check", "build", "-c", write("use.obj", forge.obj([], [used, *names], machine))
    )
    found = [r["symbol"] for r in done.json["results"] if r["status"] == "missing"]
    assert done.code == (1 if found else 0)
    return sorted(found)


@pytest.mark.parametrize("machine", PLATFORM_NAMES)
def test_names_of_the_runtime_of_windows_and_of_python(here, machine):
    assert missing(PLATFORM_NAMES[machine].split(), machine=machine) == []


# From sharedmutex.cpp, xcharconv_tables_double.cpp and xcharconv_tables_float.cpp of microsoft/STL.
STATIC_STL_NAMES = """
    _Smtx_lock_exclusive _Smtx_unlock_exclusive _Smtx_lock_shared _Smtx_unlock_shared
    _Smtx_try_lock_exclusive _Smtx_try_lock_shared _Thrd_sleep_for _Cnd_timedwait_for
    _Cnd_timedwait_for_unchecked ?_Special_X_table@?$_General_precision_tables_2@N@std@@2QB_KB
    ?_Ordinary_X_table@?$_General_precision_tables_2@M@std@@2QBIB
"""


def test_names_that_the_stl_links_statically(here):
    assert missing(STATIC_STL_NAMES.split()) == []
    assert missing(["__Thrd_sleep_for@4", "__Smtx_lock_shared"], machine="x86") == []


def test_capture_leaves_out_the_stl(here):
    done = run("capture", write("use.obj", forge.obj([], ["geo_area", *STATIC_STL_NAMES.split()])))
    assert "geo_area" in done.out
    assert [word for word in ("_Smtx", "_Thrd", "_Cnd", "_General") if word in done.out] == []


def test_names_that_only_look_like_them(here):
    assert missing(LOOKALIKES.split()) == sorted(LOOKALIKES.split())


def test_build_of_a_library_that_windows_has_too(here):
    """It owes the LDAP function that it lacks, though wldap32.dll has one of that name."""
    names = ["ldap_unbind", "CloseHandle"]
    assert missing(names) == []
    assert missing(names, ["ldap_init", "ldap_add", "ldap_search", "ldap_own"]) == ["ldap_unbind"]


def test_dlls_that_come_with_windows(here):
    imports = {dll: ["f"] for dll in ("MAPI32.dll", "aclui.dll", "lz32.dll", "riched20.dll")}
    assert run_json("deps", write("use.dll", forge.dll(imports=imports))).code == 0


@pytest.mark.parametrize("dll", ["python3_helpers.dll", "d3dx9_43.dll", "msvcp140d.dll"])
def test_dlls_that_do_not(here, dll):
    done = run_json("deps", write("use.dll", forge.dll(imports={dll: ["f"]})))
    assert (done.code, done.rules) == (1, ["dll-not-found"])
    assert dll in done.json["findings"][0]["message"]
