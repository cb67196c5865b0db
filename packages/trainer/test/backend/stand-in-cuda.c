// A stand-in for JAX's CUDA plugin. It is the plugin that STAND_IN_CPU_PLUGIN names, except that it
// calls itself CUDA, needs a visible card, and reports the card and the options that it was given.
// With STAND_IN_LOCK, it locks that file as a card in exclusive mode admits one process.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

// The table of calls and each call's arguments are rows of 8-byte words.
typedef void* (*Call)(uint64_t* args);
enum { ERROR_DESTROY = 5, ERROR_MESSAGE = 6, CREATE = 15, PLATFORM = 17, KIND = 31, WORDS = 512 };

static Call real[WORDS], api[WORDS];
static const char no_gpu[] = "FAILED_PRECONDITION: No visible GPU devices.";

static void* answer(uint64_t* args, const char* text) {
  args[3] = (uint64_t)text;
  args[4] = strlen(text);
  return NULL;
}

static void* platform(uint64_t* args) { return answer(args, "cuda"); }

static void* kind(uint64_t* args) { return answer(args, "Stand-in"); }

static void* error_message(uint64_t* args) {
  return args[2] == (uint64_t)no_gpu ? answer(args, no_gpu) : real[ERROR_MESSAGE](args);
}

static void* error_destroy(uint64_t* args) {
  return args[2] == (uint64_t)no_gpu ? NULL : real[ERROR_DESTROY](args);
}

static void* create(uint64_t* args) {
  const char* cards = getenv("CUDA_VISIBLE_DEVICES");
  if (cards == NULL || *cards == 0) return (void*)no_gpu;
  const char* lock = getenv("STAND_IN_LOCK");
  if (lock && flock(open(lock, O_CREAT | O_RDWR, 0600), LOCK_EX | LOCK_NB)) return (void*)no_gpu;
  printf("Opened card %s", cards);
  for (uint64_t index = 0; index < args[3]; index++) {
    const uint64_t* option = (uint64_t*)args[2] + 7 * index;
    printf(" %.*s=%d", (int)option[3], (char*)option[2], (uint8_t)option[5]);
  }
  printf("\n");
  fflush(stdout);
  return real[CREATE](args);
}

const void* GetPjrtApi(void) {
  void* library = dlopen(getenv("STAND_IN_CPU_PLUGIN"), RTLD_NOW);
  const uint64_t* table = ((const uint64_t* (*)(void))dlsym(library, "GetPjrtApi"))();
  memcpy(real, table, table[0]);
  memcpy(api, table, table[0]);
  api[ERROR_DESTROY] = error_destroy;
  api[ERROR_MESSAGE] = error_message;
  api[CREATE] = create;
  api[PLATFORM] = platform;
  api[KIND] = kind;
  return api;
}
