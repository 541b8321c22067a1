//! Samplers.

use super::prelude::*;

pub fn clCreateSampler(
    context: Ref<Context>,
    normalized: cl_bool,
    addressing: cl_addressing_mode,
    filter: cl_filter_mode,
) -> Result<Arc<Sampler>> {
    create(&context, [normalized, addressing, filter], Vec::new())
}

pub fn clCreateSamplerWithProperties(
    context: Ref<Context>,
    properties: Properties<cl_sampler_properties>,
) -> Result<Arc<Sampler>> {
    let names = [CL_SAMPLER_NORMALIZED_COORDS, CL_SAMPLER_ADDRESSING_MODE, CL_SAMPLER_FILTER_MODE];
    let given = properties.values(names.map(Into::into), CL_INVALID_VALUE)?;
    let defaults = [CL_TRUE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST];
    let value = |index: usize| given[index].map_or(defaults[index], |value| value.try_into().unwrap_or(u32::MAX));
    create(&context, std::array::from_fn(value), properties.0)
}

fn create(
    context: &Arc<Context>,
    [normalized, addressing, filter]: [cl_uint; 3],
    properties: Vec<cl_sampler_properties>,
) -> Result<Arc<Sampler>> {
    ensure!(normalized <= CL_TRUE, CL_INVALID_VALUE, "{normalized} is not a cl_bool");
    Sampler::new(context, normalized == CL_TRUE, addressing, filter, properties)
}

pub fn clGetSamplerInfo(sampler: Ref<Sampler>, name: cl_sampler_info, reply: Reply) -> Result<Replied> {
    match name {
        CL_SAMPLER_REFERENCE_COUNT => reply.value::<cl_uint>(sampler.count()),
        CL_SAMPLER_CONTEXT => reply.value::<cl_context>(handle(&sampler.context)),
        CL_SAMPLER_NORMALIZED_COORDS => reply.flag(sampler.normalized),
        CL_SAMPLER_ADDRESSING_MODE => reply.value::<cl_addressing_mode>(sampler.addressing),
        CL_SAMPLER_FILTER_MODE => reply.value::<cl_filter_mode>(sampler.filter),
        CL_SAMPLER_PROPERTIES => reply.slice::<cl_sampler_properties>(&sampler.properties),
        _ => Err(unknown_query(name, "sampler")),
    }
}
