"""Kinds of declaration, as one source for Linux and Windows.

Each kind has a namespace with the declaration that the consumer uses, marked `USED`, and a near
twin that it does not use, marked `TWIN`. `BODY` and `VALUE` define them in the library.
"""

# Linux takes the real headers. MSVC's are not at hand, so for Windows these are its names alone.
PRELUDE = """
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#ifndef _WIN32
#include <array>
#include <chrono>
#include <complex>
#include <filesystem>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <sstream>
#include <unordered_map>
#include <variant>
#include <vector>
#include <emmintrin.h>
#define STDCALL
#else
#define STDCALL __stdcall
typedef struct _iobuf FILE; typedef struct _Mbstatet mbstate_t; typedef long long time_t, fpos_t;
class type_info;
typedef float __m128 __attribute__((vector_size(16)));
typedef long long __m128i __attribute__((vector_size(16)));
namespace std {
using ::type_info; using nullptr_t = decltype(nullptr); enum class byte : unsigned char {};
struct ios_base { using openmode = int; using iostate = int; using seekdir = int; };
class exception_ptr {}; class error_category; class error_code {};
template <class> class allocator; template <class> struct char_traits;
template <class> struct less; template <class> struct hash; template <class> struct equal_to;
template <class> struct default_delete; template <class, class> struct pair {};
template <class C, class = char_traits<C>, class = allocator<C>> class basic_string;
template <class C, class = char_traits<C>> class basic_string_view {};
template <class C, class = char_traits<C>> class basic_ostream;
template <class C, class = char_traits<C>, class = allocator<C>> class basic_stringstream;
using string = basic_string<char>; using wstring = basic_string<wchar_t>;
using string_view = basic_string_view<char>; using ostream = basic_ostream<char>;
using stringstream = basic_stringstream<char>;
#define ITERATORS(Kind, Types, T) \\
  using iterator = _##Kind##_iterator<_##Kind##_val<Types<T>>>; \\
  using const_iterator = _##Kind##_const_iterator<_##Kind##_val<Types<T>>>;
#define CONTAINER(Kind, Types) \\
  template <class> struct Types; template <class> class _##Kind##_val; \\
  template <class> class _##Kind##_iterator {}; template <class> class _##Kind##_const_iterator {};
CONTAINER(Vector, _Simple_types) CONTAINER(String, _Simple_types)
CONTAINER(List, _List_simple_types) CONTAINER(Tree, _Tree_simple_types)
template <class C, class, class> class basic_string { public: ITERATORS(String, _Simple_types, C) };
template <class T, class = allocator<T>> struct vector { ITERATORS(Vector, _Simple_types, T) };
template <class T, class = allocator<T>> struct list { ITERATORS(List, _List_simple_types, T) };
template <class K, class V, class = less<K>, class = allocator<pair<const K, V>>> struct map {
  using P = pair<const K, V>; ITERATORS(Tree, _Tree_simple_types, P) };
template <class K, class V, class = hash<K>, class = equal_to<K>,
  class = allocator<pair<const K, V>>> struct unordered_map {
  using P = pair<const K, V>; ITERATORS(List, _List_simple_types, P) };
template <class T, class = less<T>, class = allocator<T>> class set;
template <class T, class = default_delete<T>> class unique_ptr;
template <class> class shared_ptr; template <class> class optional; template <class> class function;
template <class> class complex; template <class> class initializer_list;
template <class...> class tuple; template <class...> class variant;
template <class, size_t> class array; template <class, size_t = size_t(-1)> class span;
template <long long, long long = 1> struct ratio;
template <bool, class = void> struct enable_if {};
template <class T> struct enable_if<true, T> { using type = T; };
namespace filesystem { class path; }
namespace chrono {
template <class, class = ratio<1>> class duration {};
template <class Clock, class = typename Clock::duration> class time_point {};
using nanoseconds = duration<long long, ratio<1, 1000000000>>; using seconds = duration<long long>;
using milliseconds = duration<long long, ratio<1, 1000>>; using minutes = duration<int, ratio<60>>;
struct system_clock { using duration = chrono::duration<long long, ratio<1, 10000000>>;
  using time_point = chrono::time_point<system_clock>; };
struct steady_clock { using duration = nanoseconds;
  using time_point = chrono::time_point<steady_clock>; };
using high_resolution_clock = steady_clock;
}}
#endif
struct Point { int x; }; class Shape; union Either; enum Plain { one }; typedef struct {} Nameless;
enum class Colour : char { red, green };
template <class> struct Box {}; template <class...> struct Pack {}; template <auto> struct Any {};
template <int> struct Int {}; template <size_t> struct Size {}; template <bool> struct Flag {};
template <Colour> struct Tint {}; template <char> struct Letter {};
template <template <class> class> struct Outer {};
namespace lib { inline namespace v2 { struct Item {}; } }
"""

# The parameters of a function, and those of its twin.
PARAMETERS = """
 | int
int | unsigned
short | unsigned short
char | signed char
int8_t | char
uint8_t | int8_t
bool | char
wchar_t | unsigned short
wchar_t* | int*
char16_t | wchar_t
char32_t | unsigned
char8_t | char
float | double
long double | double
long | short
unsigned long | long
long long | long
unsigned long long | unsigned long
int64_t | uint64_t
size_t | ptrdiff_t
intptr_t | void*
time_t | double
long, int64_t, size_t, unsigned long | long, int64_t, size_t, char
int64_t* | const int64_t*
const char* | char*
volatile int* | int*
char** | char* const*
int& | int&&
const int | const int*
int* const | int**
int* __restrict | int
int[] | int
int[][3] | int[][4]
const long (&)[3] | long (&)[3]
const char*, ... | const char*
va_list | void*
FILE* | void*
mbstate_t* | void*
std::ios_base::openmode, std::ios_base::iostate, std::ios_base::seekdir | int, int, unsigned
fpos_t* | void*
std::nullptr_t | void*
__m128* | __m128i*
__m128i* | float*
void (*)(size_t) | void (*)(char)
void (*)(int* const, char[]) | void (*)(int*, int*)
void (STDCALL*)(int) | int (STDCALL*)(int)
int64_t (&)(int) | int (*)(char)
void (*)() noexcept | void*
int Point::* | char Point::*
long (Point::*)(int) const | long (Point::*)(int)
Point | const Point&
Shape* | Either*
Plain | int
Colour | char
Nameless | Point
lib::Item | Point
Box<int64_t> | Box<char>
Box<Box<const long*>> | Box<Box<long*>>
Pack<> | Pack<int>
Pack<size_t, long> | Pack<long, size_t>
Int<-3> | Int<3>
Size<4> | Size<5>
Flag<true> | Flag<false>
Tint<Colour::green> | Tint<Colour::red>
Letter<'a'> | Letter<'b'>
Any<7> | Any<8>
Outer<Box> | Box<int>
const std::string& | const std::wstring&
std::string_view | const char*
std::ostream& | std::stringstream&
std::stringstream& | std::ostream&
std::vector<int64_t>& | std::vector<char>&
std::vector<std::string>& | std::list<std::string>&
std::map<std::string, size_t>& | std::map<size_t, std::string>&
std::unordered_map<int64_t, std::vector<long>>& | std::map<int64_t, std::vector<long>>&
std::set<const char*>& | std::set<char*>&
std::unique_ptr<Point>&& | std::unique_ptr<Point[]>&&
std::shared_ptr<const Point>& | std::shared_ptr<Point>&
std::optional<int64_t>& | std::optional<double>&
std::function<size_t(const std::string&)>& | std::function<void(const std::string&)>&
std::tuple<int, long, std::string>& | std::tuple<int, long>&
std::variant<int64_t, bool>& | std::variant<bool, int64_t>&
std::array<int64_t, 3>& | std::array<int64_t, 4>&
std::span<const std::byte>& | std::span<std::byte, 2>&
std::complex<float>& | std::complex<double>&
std::initializer_list<size_t>& | std::initializer_list<char>&
const std::type_info& | void*
std::exception_ptr | std::error_code
const std::error_category& | std::error_code
const std::filesystem::path& | const std::string&
std::chrono::milliseconds | std::chrono::seconds
std::chrono::seconds | std::chrono::minutes
std::chrono::minutes | std::chrono::nanoseconds
std::chrono::system_clock::time_point | std::chrono::seconds
std::chrono::steady_clock::time_point | std::chrono::system_clock::time_point
std::chrono::high_resolution_clock::time_point | std::chrono::seconds
std::vector<size_t>::iterator | std::vector<size_t>::const_iterator
std::vector<Point*>::const_iterator | std::vector<Point*>::iterator
std::vector<const char*>::iterator | std::vector<char*>::iterator
std::string::const_iterator | std::string::iterator
std::list<Point>::iterator | std::list<Point>::const_iterator
std::map<int, int64_t>::const_iterator | std::map<int, int64_t>::iterator
std::unordered_map<int, char>::iterator | std::unordered_map<int, char>::const_iterator
"""

# The declarations, and a statement that uses the first. `s` is an `S&`, and `KIND` the namespace.
OTHERS = """
USED int v VALUE TWIN int w VALUE | v++
USED const int64_t v VALUE TWIN int w VALUE | keep(&v)
USED long v[3] VALUE TWIN int w VALUE | v[1]++
USED void (*v)(int) VALUE TWIN int w VALUE | v(1)
USED std::string* v VALUE TWIN int w VALUE | keep(v)
} USED int KIND_v VALUE TWIN int KIND_w VALUE namespace KIND { | KIND_v++
} USED std::string* KIND_v VALUE TWIN int KIND_w VALUE namespace KIND { | keep(KIND_v)
} USED void KIND_f(size_t) BODY TWIN void KIND_f(char) BODY namespace KIND { | KIND_f(size_t(1))
extern "C" { USED int KIND_v VALUE TWIN int KIND_w VALUE } | KIND_v++
extern "C" USED void KIND_f(int) BODY } TWIN void KIND_f(char) BODY namespace KIND { | KIND_f(1)
extern "C" USED void STDCALL KIND_f(int) BODY TWIN void g() BODY | KIND_f(1)
} extern "C" TWIN void KIND_f(int) BODY USED void KIND_f(char) BODY namespace KIND { | KIND_f('a')
USED void STDCALL f(int) BODY TWIN void f(char) BODY | f(1)
USED std::string* f() BODY TWIN void g() BODY | f()
USED void (*f(long))(int) BODY TWIN void f(char) BODY | f(1L)
inline namespace v1 { USED void f() BODY } namespace v0 { TWIN void f() BODY } | f()
struct S { USED S(); TWIN S(int); }; OUT(S::S()) OUT(S::S(int)) | S t
struct S { USED S(const S&); TWIN S(S&&); }; OUT(S::S(const S&)) OUT(S::S(S&&)) | S t(s)
struct S { USED ~S(); TWIN S(); }; OUT(S::~S()) OUT(S::S()) | s.~S()
struct S { USED virtual ~S(); TWIN void f(); }; OUT(S::~S()) OUT(void S::f()) | s.S::~S()
struct S { USED S(); TWIN S(int); }; OUT(S::S()) OUT(S::S(int)) struct D : S {}; | D d
struct S { USED void f() const; TWIN void f(); }; OUT(void S::f() const) OUT(void S::f()) | \
((const S&)s).f()
struct S { USED void f() &; TWIN void f() &&; }; OUT(void S::f() &) OUT(void S::f() &&) | s.f()
struct S { USED static void f(); TWIN void g(); }; OUT(void S::f()) OUT(void S::g()) | S::f()
struct S { USED virtual void f(); TWIN void g(); }; OUT(void S::f()) OUT(void S::g()) | s.S::f()
class S { USED void f(); TWIN void g(); public: void h() { f(); } }; OUT(void S::f()) \
OUT(void S::g()) | s.h()
struct S { struct T { USED void f(); }; TWIN void f(); }; OUT(void S::T::f()) OUT(void S::f()) | \
S::T().f()
struct S { STATIC_USED int v; STATIC_TWIN int w; }; ONCE(int S::v; int S::w;) | S::v++
struct S { USED operator int64_t(); TWIN operator char(); }; OUT(S::operator int64_t()) \
OUT(S::operator char()) | s.operator int64_t()
struct S { USED operator const char*(); TWIN operator bool(); }; OUT(S::operator const char*()) \
OUT(S::operator bool()) | s.operator const char*()
struct S { USED operator std::string&(); TWIN operator bool(); }; OUT(S::operator std::string&()) \
OUT(S::operator bool()) | s.operator std::string&()
struct S { USED void operator()(size_t); TWIN void operator[](size_t); }; \
OUT(void S::operator()(size_t)) OUT(void S::operator[](size_t)) | s(1)
struct S { USED Point* operator->(); TWIN void operator*(); }; OUT(Point* S::operator->()) \
OUT(void S::operator*()) | s->x++
struct S { USED static void* operator new(size_t); TWIN static void* operator new[](size_t); }; \
OUT(void* S::operator new(size_t)) OUT(void* S::operator new[](size_t)) | keep(new S)
struct S {}; USED void operator++(S&, int) BODY TWIN void operator++(S&) BODY | s++
struct S {}; USED void operator<<(S&, long) BODY TWIN void operator<(S&, long) BODY | s << 1
struct S {}; USED void operator<(S&, S&) BODY TWIN void operator<=(S&, S&) BODY | s < s
struct S {}; USED int operator<=>(S&, S&) BODY TWIN void operator>(S&, S&) BODY | s <=> s
USED void operator""_km(const char*, size_t) BODY TWIN void operator""_m(char) BODY | "a"_km
template <class T> T f(T); template <> USED int64_t f(int64_t) BODY \
template <> TWIN char f(char) BODY | f(int64_t(1))
template <class T> void f(); template <> USED void f<long>() BODY TWIN void f() BODY | f<long>()
template <class T> void f(T); template <> TWIN void f(int) BODY USED void f(int) BODY | f(1)
template <class... T> void f(T&&...); template <> USED void f(int&&, Point&&) BODY \
template <> TWIN void f(int&&) BODY | f(1, Point())
template <int> void f(); template <> USED void f<1>() BODY template <> TWIN void f<2>() BODY | \
f<1>()
struct S { using N = size_t; }; template <class T> void f(typename T::N); \
template <> USED void f<S>(size_t) BODY TWIN void f(size_t) BODY | f<S>(1)
template <class T> typename std::enable_if<(sizeof(T) > 1)>::type f(T); \
template <> USED void f(int) BODY template <> TWIN void f(float) BODY | f(1)
template <class T> auto f(T t) -> decltype(t + 1); template <> USED int f(int) BODY \
template <> TWIN float f(float) BODY | f(1)
template <class T> struct B { B(); void f(T); }; template <> USED B<size_t>::B() BODY \
template <> TWIN B<char>::B() BODY | B<size_t> b
template <class T> struct B { ~B(); }; template <> USED B<long>::~B() BODY \
template <> TWIN B<char>::~B() BODY | B<long> b
struct S { template <class T> S(T); }; template <> USED S::S(int64_t) BODY \
template <> TWIN S::S(char) BODY | S t(int64_t(1))
struct S { template <class T> T* get() const; }; template <> USED int64_t* S::get() const BODY \
template <> TWIN char* S::get() const BODY | s.get<int64_t>()
struct S { template <class T> operator T*(); }; template <> USED S::operator int*() BODY \
template <> TWIN S::operator char*() BODY | int* p = s
struct S {}; template <class T> void operator<<(S&, T); template <> USED void operator<<(S&, int) \
BODY template <> TWIN void operator<<(S&, char) BODY | s << 1
struct S {}; } template <> struct std::hash<KIND::S> { USED int f(); TWIN int g(); }; \
OUT(int std::hash<KIND::S>::f()) OUT(int std::hash<KIND::S>::g()) namespace KIND { | \
std::hash<S>().f()
"""


def _kinds():
    for line in PARAMETERS.strip("\n").splitlines():
        used, twin = line.split(" | ")
        yield f"USED void f({used}) BODY TWIN void f({twin}) BODY", f"keep((void (*)({used}))f)"
    yield from (tuple(line.split(" | ")) for line in OTHERS.strip().splitlines())


KINDS = {f"kind{number:03}": kind for number, kind in enumerate(_kinds())}


def source():
    """With `LIBRARY` defined it is the library, and otherwise its consumer."""
    lines = [
        PRELUDE,
        "#define STATIC_USED static USED\n#define STATIC_TWIN static TWIN",
        "#ifdef LIBRARY",
        "#define BODY { __builtin_trap(); }\n#define VALUE = {};\n#define ONCE(...) __VA_ARGS__",
        "#define OUT(...) __VA_ARGS__ BODY\n#define USE(...)",
        "#else",
        "#define BODY ;\n#define VALUE ;\n#define ONCE(...)\n#define OUT(...)",
        "#define USE(...) void use(struct S& s) { __VA_ARGS__; }",
        "template <class T> void keep(T* p) { static T* volatile kept; kept = p; }",
        "#endif",
    ]
    for name, (declarations, use) in KINDS.items():
        if "VALUE" in declarations:
            declarations = declarations.replace("USED", "extern USED")
            declarations = declarations.replace("TWIN", "extern TWIN")
        text = f"namespace KIND {{ struct S; {declarations} USE({use}) }}"
        lines.append(text.replace("KIND", name))
    return "\n".join(lines)
