static inline int kiln_threads(const kiln_context *context)
{
    return context && context->parallel_for && context->threads > 1 ? context->threads : 1;
}
