/* Stands for the tests of a device that this machine cannot run: missing_device NAME. */
#include "support/devices.h"

int main(int count, char **arguments) {
    return count == 2 ? status_for_missing_device(arguments[1]) : 2;
}
