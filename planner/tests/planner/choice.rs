//! Which file is taken when none is named.

use std::sync::Arc;

use lodger_gguf::{GgmlType, TensorInfo};
use lodger_model::Spec;
use lodger_planner::choice::{Offer, choose};
use lodger_planner::{Bytes, Machine, PlanError, PlanRequest};

use crate::fixtures::{CLOVER, Sizes, for_llama_cpp, machine};

const FILES: [(GgmlType, u8); 6] = {
    use GgmlType::{IQ4_XS, Q2_K, Q3_K, Q4_0, Q6_K, Q8_0};
    [(Q8_0, 8), (Q2_K, 2), (Q3_K, 3), (IQ4_XS, 4), (Q4_0, 4), (Q6_K, 6)]
};

/// The type that is chosen, and how many headers that took. llama.cpp refuses the Q8_0 file.
fn chosen(machine: &Machine, request: PlanRequest, on_disk: Option<GgmlType>) -> (GgmlType, usize) {
    chosen_of(FILES.map(|(ty, _)| Sizes { ty, finer_ty: ty, ..CLOVER }), machine, request, on_disk)
}

fn chosen_of(
    sizes: [Sizes; 6],
    machine: &Machine,
    request: PlanRequest,
    on_disk: Option<GgmlType>,
) -> (GgmlType, usize) {
    let headers = sizes.map(|sizes| sizes.header("clover_moe"));
    let offer = |((ty, bits), tensors): (&(GgmlType, u8), &Vec<TensorInfo>)| Offer {
        bytes: tensors.iter().map(TensorInfo::bytes).sum(),
        bits: *bits,
        is_on_disk: on_disk == Some(*ty),
        is_recommended: false,
    };
    let offers: Vec<_> =
        FILES.iter().zip(headers.iter().map(|it| &it.tensors)).map(offer).collect();
    let mut is_read = [false; FILES.len()];
    let open = |index: usize| {
        is_read[index] = true;
        Ok::<_, PlanError>(Arc::new(Spec {
            needs_conversion: index == 0,
            ..headers[index].read()?
        }))
    };
    let index = choose(&offers, machine, &request, open).unwrap().index;
    (FILES[index].0, is_read.iter().filter(|&&is| is).count())
}

fn sized(vram: u64, ram: u64) -> Machine {
    machine(Some(Bytes::gib(vram)), Bytes::gib(ram))
}

#[test]
fn the_best_resident_file_then_four_bits_then_fewer() {
    for (vram, ram, ty) in [
        (48, 32, GgmlType::Q8_0),
        (32, 32, GgmlType::Q6_K),
        // Q3_K would be resident.
        (16, 32, GgmlType::IQ4_XS),
        (8, 9, GgmlType::Q3_K),
        (8, 6, GgmlType::Q2_K),
        (2, 2, GgmlType::Q2_K),
    ] {
        assert_eq!(
            chosen(&sized(vram, ram), PlanRequest::default(), None).0,
            ty,
            "{vram} + {ram} GiB"
        );
    }
}

#[test]
fn a_file_with_a_type_that_lodger_lacks_is_passed_over() {
    let sizes = FILES.map(|(ty, _)| {
        let finer_ty = if ty == GgmlType::IQ4_XS { GgmlType::IQ1_M } else { ty };
        Sizes { ty, finer_ty, ..CLOVER }
    });
    assert_eq!(chosen_of(sizes, &sized(12, 32), PlanRequest::default(), None).0, GgmlType::Q4_0);
}

#[test]
fn llama_cpp_is_given_no_file_that_it_refuses_even_one_on_disk() {
    let request = for_llama_cpp(32_768);
    assert_eq!(chosen(&sized(48, 32), request, Some(GgmlType::Q8_0)).0, GgmlType::Q6_K);
    assert_eq!(chosen(&sized(8, 32), request, None), (GgmlType::IQ4_XS, 1));
}

#[test]
fn a_file_on_disk_wins_if_it_fits() {
    assert_eq!(
        chosen(&sized(16, 64), PlanRequest::default(), Some(GgmlType::Q8_0)),
        (GgmlType::Q8_0, 1)
    );
    assert_eq!(
        chosen(&sized(16, 8), PlanRequest::default(), Some(GgmlType::Q8_0)).0,
        GgmlType::IQ4_XS
    );
}
