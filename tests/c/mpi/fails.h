/* Checks that a call gives an error of a class, whose message has the call's name and some words.
 * It follows check.h. */
static void is_error(int code, int class, const char *call, const char *words) {
    char text[MPI_MAX_ERROR_STRING], name[64] = "";
    int found = -1, len;
    MPI_Error_class(code, &found);
    MPI_Error_string(code, text, &len);
    DOING("%.90s gave \"%.90s\"", call, text);
    sscanf(call, "%63[A-Za-z0-9_]", name);
    CHECK(found == class && len == (int)strlen(text));
    CHECK(strstr(text, strcat(name, ": ")) && strstr(text, words));
}

#define FAILS(class, words, call) is_error(call, MPI_ERR_##class, #call, words)
