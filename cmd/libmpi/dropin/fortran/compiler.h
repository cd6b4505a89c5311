// The peers' packages are built with gfortran's default types.
#define INTEGER_SIZE 4
#define LOGICAL_SIZE 4
#define LOGICAL_TRUE 1
#define LOGICAL_FALSE 0
