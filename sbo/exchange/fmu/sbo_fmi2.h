/*
 * The functions of FMI 2.0 for a model without states, whose outputs follow its inputs at once.
 *
 * The file that includes this one defines the constants, `inputs`, `rest`, `predict` and `differentiate`.
 * An input's value reference is its index, and the outputs follow. Instances share nothing that changes.
 */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(__GNUC__)
#pragma GCC diagnostic ignored "-Wunused-parameter"
#elif defined(_MSC_VER)
#pragma warning(disable : 4100)
#endif

/* An item of an enumeration counts from 1, and its code in x from 0. */
typedef struct {
    double time, x[INPUTS];
} State;

typedef struct {
    State state;
    double y[OUTPUTS], dx[INPUTS], dy[OUTPUTS], scratch[OUTPUTS];
    int current;
    char warned[INPUTS];
    void (*logger)(fmi2ComponentEnvironment, fmi2String, fmi2Status, fmi2String, fmi2String, ...);
    fmi2ComponentEnvironment environment;
    char *name;
} Instance;

static fmi2Status tell(const Instance *m, fmi2Status status, const char *message)
{
    const char *category = status == fmi2Warning ? "logStatusWarning" : "logStatusError";
    if (m && m->logger) m->logger(m->environment, m->name, status, category, "%s", message);
    return status;
}

static fmi2Status tell_of_input(const Instance *m, fmi2Status status, size_t i, double value, const char *fault)
{
    char message[LONGEST_NAME + 200];
    snprintf(message, sizeof message, "%s = %.9g %s", inputs[i].name, value, fault);
    return tell(m, status, message);
}

static fmi2Status unknown(const Instance *m, const char *role, fmi2ValueReference reference)
{
    char message[200];
    snprintf(message, sizeof message, "no %s has the value reference %u", role, reference);
    return tell(m, fmi2Error, message);
}

/* Enumerations are read and written as integers. */
static int is_input(fmi2ValueReference reference, Kind kind)
{
    return reference < INPUTS && (inputs[reference].kind == ITEM ? WHOLE : inputs[reference].kind) == kind;
}

static int is_output(fmi2ValueReference reference) { return reference >= INPUTS && reference - INPUTS < OUTPUTS; }

static fmi2Status set(Instance *m, fmi2ValueReference i, Kind kind, double value)
{
    if (!m) return fmi2Error;
    if (!is_input(i, kind)) return unknown(m, "input of this type", i);
    if (!isfinite(value)) return tell_of_input(m, fmi2Error, i, value, "is not finite");
    if (inputs[i].kind == ITEM) {
        if (value < 1 || value - 1 > inputs[i].high) return tell_of_input(m, fmi2Error, i, value, "is not an item");
        value -= 1;
    }
    m->current = m->current && value == m->state.x[i];
    m->state.x[i] = value;
    return fmi2OK;
}

static fmi2Status get(const Instance *m, const fmi2ValueReference vr[], size_t count, Kind kind, int values[])
{
    if (!m) return fmi2Error;
    for (size_t k = 0; k < count; k++) {
        if (!is_input(vr[k], kind)) return unknown(m, "variable of this type", vr[k]);
        values[k] = (int)m->state.x[vr[k]] + (inputs[vr[k]].kind == ITEM);
    }
    return fmi2OK;
}

/* The outputs are computed when they are read, and only if an input has changed. */
static void update(Instance *m)
{
    double rested[INPUTS];
    if (m->current) return;
    predict(m->state.x, m->y);
    m->current = 1;
    rest(m->state.x, rested);
    for (size_t i = 0; i < INPUTS; i++) {
        const double x = m->state.x[i], margin = MARGIN * (inputs[i].high - inputs[i].low);
        if (m->warned[i] || x != rested[i] || (x >= inputs[i].low - margin && x <= inputs[i].high + margin)) continue;
        m->warned[i] = 1;
        tell_of_input(m, fmi2Warning, i, x, "is outside the range that the model was fitted on; it extrapolates");
    }
}

/* Life cycle */

FMI2_Export const char *fmi2GetTypesPlatform(void) { return fmi2TypesPlatform; }
FMI2_Export const char *fmi2GetVersion(void) { return fmi2Version; }

FMI2_Export fmi2Status fmi2Reset(fmi2Component c)
{
    Instance *m = (Instance *)c;
    if (!m) return fmi2Error;
    for (size_t i = 0; i < INPUTS; i++) m->state.x[i] = inputs[i].start;
    m->state.time = 0;
    m->current = 0;
    memset(m->warned, 0, sizeof m->warned);
    return fmi2OK;
}

FMI2_Export fmi2Component fmi2Instantiate(fmi2String name, fmi2Type type, fmi2String guid, fmi2String resources,
                                          const fmi2CallbackFunctions *callbacks, fmi2Boolean visible,
                                          fmi2Boolean logging)
{
    Instance *m = name && callbacks ? (Instance *)calloc(1, sizeof(Instance) + strlen(name) + 1) : NULL;
    if (!m) return NULL;
    m->name = (char *)memcpy(m + 1, name, strlen(name));
    m->logger = callbacks->logger;
    m->environment = callbacks->componentEnvironment;
    if (!guid || strcmp(guid, GUID)) {
        tell(m, fmi2Error, "this binary belongs to another modelDescription.xml; import the FMU afresh");
        free(m);
        return NULL;
    }
    fmi2Reset(m);
    return m;
}

FMI2_Export void fmi2FreeInstance(fmi2Component c) { free(c); }

FMI2_Export fmi2Status fmi2SetTime(fmi2Component c, fmi2Real time)
{
    if (!c) return fmi2Error;
    ((Instance *)c)->state.time = time;
    return fmi2OK;
}

FMI2_Export fmi2Status fmi2SetupExperiment(fmi2Component c, fmi2Boolean has_tolerance, fmi2Real tolerance,
                                           fmi2Real start, fmi2Boolean has_stop, fmi2Real stop)
{
    return fmi2SetTime(c, start);
}

FMI2_Export fmi2Status fmi2SetDebugLogging(fmi2Component c, fmi2Boolean on, size_t count, const fmi2String categories[])
{
    return fmi2OK;
}

FMI2_Export fmi2Status fmi2EnterInitializationMode(fmi2Component c) { return fmi2OK; }
FMI2_Export fmi2Status fmi2ExitInitializationMode(fmi2Component c) { return fmi2OK; }
FMI2_Export fmi2Status fmi2Terminate(fmi2Component c) { return fmi2OK; }

/* Values and derivatives */

FMI2_Export fmi2Status fmi2GetReal(fmi2Component c, const fmi2ValueReference vr[], size_t count, fmi2Real values[])
{
    Instance *m = (Instance *)c;
    if (!m) return fmi2Error;
    for (size_t k = 0; k < count; k++) {
        if (is_input(vr[k], REAL)) {
            values[k] = m->state.x[vr[k]];
            continue;
        }
        if (!is_output(vr[k])) return unknown(m, "real variable", vr[k]);
        update(m);
        values[k] = m->y[vr[k] - INPUTS];
        if (!isfinite(values[k])) return tell(m, fmi2Error, "an output overflows; check the inputs and their units");
    }
    return fmi2OK;
}

FMI2_Export fmi2Status fmi2GetInteger(fmi2Component c, const fmi2ValueReference vr[], size_t count, fmi2Integer values[])
{
    return get((Instance *)c, vr, count, WHOLE, values);
}

FMI2_Export fmi2Status fmi2GetBoolean(fmi2Component c, const fmi2ValueReference vr[], size_t count, fmi2Boolean values[])
{
    return get((Instance *)c, vr, count, TRUTH, values);
}

FMI2_Export fmi2Status fmi2GetString(fmi2Component c, const fmi2ValueReference vr[], size_t count, fmi2String values[])
{
    return count ? unknown((Instance *)c, "string", vr[0]) : fmi2OK;
}

FMI2_Export fmi2Status fmi2SetReal(fmi2Component c, const fmi2ValueReference vr[], size_t count, const fmi2Real values[])
{
    fmi2Status status = fmi2OK;
    for (size_t k = 0; k < count && status == fmi2OK; k++) status = set((Instance *)c, vr[k], REAL, values[k]);
    return status;
}

FMI2_Export fmi2Status fmi2SetInteger(fmi2Component c, const fmi2ValueReference vr[], size_t count,
                                      const fmi2Integer values[])
{
    fmi2Status status = fmi2OK;
    for (size_t k = 0; k < count && status == fmi2OK; k++) status = set((Instance *)c, vr[k], WHOLE, values[k]);
    return status;
}

FMI2_Export fmi2Status fmi2SetBoolean(fmi2Component c, const fmi2ValueReference vr[], size_t count,
                                      const fmi2Boolean values[])
{
    fmi2Status status = fmi2OK;
    for (size_t k = 0; k < count && status == fmi2OK; k++) status = set((Instance *)c, vr[k], TRUTH, values[k] != 0);
    return status;
}

FMI2_Export fmi2Status fmi2SetString(fmi2Component c, const fmi2ValueReference vr[], size_t count,
                                     const fmi2String values[])
{
    return count ? unknown((Instance *)c, "string", vr[0]) : fmi2OK;
}

FMI2_Export fmi2Status fmi2GetDirectionalDerivative(fmi2Component c, const fmi2ValueReference unknowns[],
                                                    size_t unknown_count, const fmi2ValueReference knowns[],
                                                    size_t known_count, const fmi2Real seed[], fmi2Real slopes[])
{
    Instance *m = (Instance *)c;
    if (!m) return fmi2Error;
    memset(m->dx, 0, sizeof m->dx);
    for (size_t k = 0; k < known_count; k++) {
        if (!is_input(knowns[k], REAL)) return unknown(m, "real input", knowns[k]);
        m->dx[knowns[k]] += seed[k];
    }
    /* The values that come with the slopes are dropped, so that an output never depends on the order of the calls. */
    differentiate(m->state.x, m->dx, m->scratch, m->dy);
    for (size_t k = 0; k < unknown_count; k++) {
        if (!is_output(unknowns[k])) return unknown(m, "output", unknowns[k]);
        slopes[k] = m->dy[unknowns[k] - INPUTS];
    }
    return fmi2OK;
}

/* Saved states. Their serial form is the GUID, and then the state. */

static fmi2Status copy_state(const Instance *m, const void *source, fmi2FMUstate *state)
{
    if (!*state && !(*state = malloc(sizeof(State)))) return tell(m, fmi2Error, "there is no memory for a state");
    memcpy(*state, source, sizeof(State));
    return fmi2OK;
}

FMI2_Export fmi2Status fmi2GetFMUstate(fmi2Component c, fmi2FMUstate *state)
{
    return c ? copy_state((Instance *)c, &((Instance *)c)->state, state) : fmi2Error;
}

FMI2_Export fmi2Status fmi2SetFMUstate(fmi2Component c, fmi2FMUstate state)
{
    if (!c || !state) return fmi2Error;
    ((Instance *)c)->state = *(State *)state;
    ((Instance *)c)->current = 0;
    return fmi2OK;
}

FMI2_Export fmi2Status fmi2FreeFMUstate(fmi2Component c, fmi2FMUstate *state)
{
    if (!state) return fmi2OK;
    free(*state);
    *state = NULL;
    return fmi2OK;
}

FMI2_Export fmi2Status fmi2SerializedFMUstateSize(fmi2Component c, fmi2FMUstate state, size_t *size)
{
    *size = sizeof GUID + sizeof(State);
    return fmi2OK;
}

FMI2_Export fmi2Status fmi2SerializeFMUstate(fmi2Component c, fmi2FMUstate state, fmi2Byte bytes[], size_t size)
{
    if (!state || size < sizeof GUID + sizeof(State)) return tell((Instance *)c, fmi2Error, "the state does not fit");
    memcpy(bytes, GUID, sizeof GUID);
    memcpy(bytes + sizeof GUID, state, sizeof(State));
    return fmi2OK;
}

FMI2_Export fmi2Status fmi2DeSerializeFMUstate(fmi2Component c, const fmi2Byte bytes[], size_t size, fmi2FMUstate *state)
{
    if (size < sizeof GUID + sizeof(State) || memcmp(bytes, GUID, sizeof GUID))
        return tell((Instance *)c, fmi2Error, "these bytes are no state of this FMU");
    *state = NULL;
    return copy_state((Instance *)c, bytes + sizeof GUID, state);
}

/* Model Exchange: there are no states and no events. */

FMI2_Export fmi2Status fmi2EnterEventMode(fmi2Component c) { return fmi2OK; }
FMI2_Export fmi2Status fmi2EnterContinuousTimeMode(fmi2Component c) { return fmi2OK; }
FMI2_Export fmi2Status fmi2SetContinuousStates(fmi2Component c, const fmi2Real x[], size_t count) { return fmi2OK; }
FMI2_Export fmi2Status fmi2GetContinuousStates(fmi2Component c, fmi2Real x[], size_t count) { return fmi2OK; }
FMI2_Export fmi2Status fmi2GetNominalsOfContinuousStates(fmi2Component c, fmi2Real x[], size_t count) { return fmi2OK; }
FMI2_Export fmi2Status fmi2GetDerivatives(fmi2Component c, fmi2Real rates[], size_t count) { return fmi2OK; }
FMI2_Export fmi2Status fmi2GetEventIndicators(fmi2Component c, fmi2Real indicators[], size_t count) { return fmi2OK; }

FMI2_Export fmi2Status fmi2NewDiscreteStates(fmi2Component c, fmi2EventInfo *events)
{
    memset(events, 0, sizeof *events);
    return fmi2OK;
}

FMI2_Export fmi2Status fmi2CompletedIntegratorStep(fmi2Component c, fmi2Boolean no_return, fmi2Boolean *event,
                                                   fmi2Boolean *terminate)
{
    *event = *terminate = 0;
    return fmi2OK;
}

/* Co-Simulation: a step only moves the clock. */

FMI2_Export fmi2Status fmi2DoStep(fmi2Component c, fmi2Real time, fmi2Real step, fmi2Boolean no_return)
{
    return fmi2SetTime(c, time + step);
}

FMI2_Export fmi2Status fmi2CancelStep(fmi2Component c) { return tell((Instance *)c, fmi2Error, "no step is pending"); }

FMI2_Export fmi2Status fmi2SetRealInputDerivatives(fmi2Component c, const fmi2ValueReference vr[], size_t count,
                                                   const fmi2Integer orders[], const fmi2Real values[])
{
    return count ? tell((Instance *)c, fmi2Error, "this FMU does not interpolate its inputs") : fmi2OK;
}

FMI2_Export fmi2Status fmi2GetRealOutputDerivatives(fmi2Component c, const fmi2ValueReference vr[], size_t count,
                                                    const fmi2Integer orders[], fmi2Real values[])
{
    return count ? tell((Instance *)c, fmi2Error, "this FMU has no derivatives in time") : fmi2OK;
}

/* The standard answers with fmi2Discard where a status is not available. */
FMI2_Export fmi2Status fmi2GetStatus(fmi2Component c, const fmi2StatusKind kind, fmi2Status *value)
{
    return fmi2Discard;
}

FMI2_Export fmi2Status fmi2GetIntegerStatus(fmi2Component c, const fmi2StatusKind kind, fmi2Integer *value)
{
    return fmi2Discard;
}

FMI2_Export fmi2Status fmi2GetStringStatus(fmi2Component c, const fmi2StatusKind kind, fmi2String *value)
{
    return fmi2Discard;
}

FMI2_Export fmi2Status fmi2GetRealStatus(fmi2Component c, const fmi2StatusKind kind, fmi2Real *value)
{
    if (!c || kind != fmi2LastSuccessfulTime) return fmi2Discard;
    *value = ((Instance *)c)->state.time;
    return fmi2OK;
}

FMI2_Export fmi2Status fmi2GetBooleanStatus(fmi2Component c, const fmi2StatusKind kind, fmi2Boolean *value)
{
    if (kind != fmi2Terminated) return fmi2Discard;
    *value = 0;
    return fmi2OK;
}
