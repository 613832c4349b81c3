/* Undoing the holds of an obsd that has died. */
#pragma once

/* Sends SIGCONT to each descendant of this process that is stopped. */
void descendants_continue(void);
