// Prints its pid, and then a line for each signal: the number, and the value of sigqueue or 0.
// Exits with 7 at the end of its input.
// Usage: signal_log [stay|setsid|setpgid|signalfd|tell_parent]
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

static void print(int number, int value) {
  char line[32];
  (void)!write(STDOUT_FILENO, line, snprintf(line, sizeof line, "%d %d\n", number, value));
}

static void on_signal(int number, siginfo_t* info, void* context) {
  (void)context;
  print(number, info->si_code == SI_QUEUE ? info->si_value.sival_int : 0);
}

int main(int count, char** arguments) {
  const char* how = count > 1 ? arguments[1] : "stay";
  if (strcmp(how, "setsid") == 0 && setsid() < 0) return 1;
  if (strcmp(how, "setpgid") == 0 && setpgid(0, 0) < 0) return 1;

  struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
  sigfillset(&action.sa_mask);
  struct pollfd watched[] = {{STDIN_FILENO, POLLIN, 0}, {-1, POLLIN, 0}};
  if (strcmp(how, "signalfd") == 0) {
    sigprocmask(SIG_BLOCK, &action.sa_mask, NULL);
    watched[1].fd = signalfd(-1, &action.sa_mask, 0);
  } else {
    for (int number = 1; number < SIGRTMAX; number++) sigaction(number, &action, NULL);
  }
  if (strcmp(how, "tell_parent") == 0) kill(getppid(), SIGUSR1);
  printf("%d\n", getpid());
  fflush(stdout);

  while (poll(watched, 2, -1) > 0 ? !watched[0].revents : errno == EINTR) {
    struct signalfd_siginfo info;
    if (watched[1].revents && read(watched[1].fd, &info, sizeof info) > 0) print(info.ssi_signo, 0);
  }
  return 7;
}
