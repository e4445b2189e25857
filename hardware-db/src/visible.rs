//! Which GPUs `CUDA_VISIBLE_DEVICES` leaves to a program.

/// Picks from `gpus`, which are in CUDA's order, by a list of indices and UUID prefixes.
///
/// As in CUDA, the list ends at the first entry that names no single GPU.
pub fn select<'a, T>(gpus: &'a [T], uuid: impl Fn(&T) -> &str, list: &str) -> Vec<&'a T> {
    let named = |entry: &str| match entry.parse::<usize>() {
        Ok(index) => gpus.get(index),
        Err(_) if entry.starts_with("GPU-") => {
            let mut matching = gpus.iter().filter(|gpu| uuid(gpu).starts_with(entry));
            matching.next().filter(|_| matching.next().is_none())
        }
        Err(_) => None,
    };
    list.split(',').map_while(|entry| named(entry.trim())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gpus_are_picked_by_index_or_uuid_until_an_entry_fails() {
        let gpus = ["GPU-aa11", "GPU-aa22", "GPU-bb33"];
        for (list, expected) in [
            ("1", &["GPU-aa22"][..]),
            ("2, 0", &["GPU-bb33", "GPU-aa11"]),
            ("GPU-b,GPU-aa2", &["GPU-bb33", "GPU-aa22"]),
            ("0,7,1", &["GPU-aa11"]),
            ("GPU-aa", &[]),
            ("-1", &[]),
            ("", &[]),
        ] {
            let picked: Vec<_> = select(&gpus, |gpu| gpu, list).into_iter().copied().collect();
            assert_eq!(picked, expected, "{list:?}");
        }
    }
}
