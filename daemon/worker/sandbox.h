/* What a worker gives up before it reads a foreign byte. There is no way back. */
#pragma once

int sandbox_enter(void);
