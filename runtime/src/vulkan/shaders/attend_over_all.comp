// Every row sees all before it, and the pass's first `common_rows`, which in a masked block are all of them.
#include "common.glsl"
#include "attend.glsl"

uint position_of(uint number) { return GROUP.y * ATTENTION_SPLIT + number; }

void main() { attend(first_row + GROUP.x, position.at[0] + max(first_row + GROUP.x + 1, common_rows)); }
