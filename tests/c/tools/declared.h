/* What the test tools declare, as the compiler's command line says. */
#ifdef NEEDS
const char ringway_tool_needs[] = NEEDS;
#endif
#ifdef BEFORE
const char ringway_tool_before[] = BEFORE;
#endif
#ifdef AFTER
const char ringway_tool_after[] = AFTER;
#endif
#ifndef NAME
#define NAME "tool"
#endif
const char ringway_tool_name[] = NAME;
