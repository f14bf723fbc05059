// What MinGW's standard library lacks where it is built without POSIX threads.
#include <mutex>
#ifndef _GLIBCXX_HAS_GTHREADS
namespace std {
struct mutex { void lock(); void unlock(); bool try_lock(); };
struct recursive_mutex : mutex {};
struct condition_variable {
  void notify_one();
  void notify_all();
  template <class... Arguments> void wait(Arguments&&...);
  template <class... Arguments> bool wait_for(Arguments&&...);
};
}
#endif
