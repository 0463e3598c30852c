#define STATE_SIZE 2
#define KEY_SIZE 1
#define IV_SIZE 1
