// Two processes pass a byte to and fro through pipes, and do nothing else. It prints how many
// seconds that took. Usage: ping_pong ROUNDS
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) void receive_ball(int fd) {
  char ball = 0;
  if (read(fd, &ball, 1) != 1) exit(1);
}

__attribute__((noinline)) void send_ball(int fd) {
  if (write(fd, "o", 1) != 1) exit(1);
}

int main(int argc, char** argv) {
  int there[2];
  int back[2];
  if (argc != 2 || pipe(there) != 0 || pipe(back) != 0) return 2;
  struct timespec start;
  clock_gettime(CLOCK_MONOTONIC, &start);
  const int is_child = fork() == 0;
  for (long left = atol(argv[1]); left > 0; --left) {
    if (!is_child) send_ball(there[1]);
    receive_ball(is_child ? there[0] : back[0]);
    if (is_child) send_ball(back[1]);
  }
  if (is_child) return 0;
  struct timespec end;
  clock_gettime(CLOCK_MONOTONIC, &end);
  wait(NULL);
  printf("%.4f\n",
         (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9);
  return 0;
}
