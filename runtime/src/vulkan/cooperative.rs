//! The shapes in which a GPU's tensor cores multiply.

// The queries are C calls.
#![allow(unsafe_code)]

use ash::khr::cooperative_matrix;
use ash::vk::{self, ComponentTypeKHR as Type};

use super::adapter::{Adapter, Loader};

/// A product's rows, columns and depth, and then the width of the subgroup that computes it.
pub type Shape = [u32; 4];

/// The largest that the shaders can use, if any.
#[derive(Clone, Copy, Default)]
pub struct Shapes {
    pub integers: Option<Shape>,
    /// With sums in full floats.
    pub halves: Option<Shape>,
}

impl Shapes {
    pub fn offered(loader: &Loader, adapter: &Adapter) -> Self {
        let Some((width, _)) = adapter.subgroup.filter(|_| adapter.has(cooperative_matrix::NAME))
        else {
            return Self::default();
        };
        // Mesa's software driver offers them for wider subgroups too, and then crashes.
        if adapter.driver.starts_with("llvmpipe") && width != 8 {
            return Self::default();
        }
        let mut two = vk::PhysicalDeviceVulkan12Features::default();
        let mut matrices = vk::PhysicalDeviceCooperativeMatrixFeaturesKHR::default();
        let mut all =
            vk::PhysicalDeviceFeatures2::default().push_next(&mut two).push_next(&mut matrices);
        // SAFETY: the handle is the instance's, and has the extension.
        let offered = unsafe {
            loader.instance.get_physical_device_features2(adapter.handle, &mut all);
            cooperative_matrix::Instance::new(&loader.entry, &loader.instance)
                .get_physical_device_cooperative_matrix_properties(adapter.handle)
                .unwrap_or_default()
                .iter()
                .filter(|it| it.scope == vk::ScopeKHR::SUBGROUP && it.saturating_accumulation == 0)
                .map(|it| {
                    (
                        [it.a_type, it.b_type, it.c_type, it.result_type],
                        [it.m_size, it.n_size, it.k_size, width],
                    )
                })
                .collect::<Vec<_>>()
        };
        let suits = |&[m, n, k, _]: &Shape| {
            [8, 16].contains(&m)
                && [8, 16].contains(&n)
                && [8, 16, 32].contains(&k)
                && m * n >= width
        };
        let best = |operand, sum, has_type: vk::Bool32| {
            let typed = offered.iter().filter(|(types, _)| *types == [operand, operand, sum, sum]);
            let shapes = typed.map(|&(_, shape)| shape).filter(suits);
            shapes.max().filter(|_| matrices.cooperative_matrix != 0 && has_type != 0)
        };
        Self {
            integers: best(Type::SINT8, Type::SINT32, two.shader_int8),
            halves: best(Type::FLOAT16, Type::FLOAT32, two.shader_float16),
        }
    }

    pub fn any(self) -> bool {
        self.integers.or(self.halves).is_some()
    }
}
