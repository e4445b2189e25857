//! Sound files in their less usual forms, and the writer's refusals.

use lodger_gguf::{Bytes, Error, GgmlType, Gguf, Header, Parsed, TensorInfo, Writer};

use crate::sample::{data, encode, metadata, saved, tensors};

fn assert_holds(bytes: &[u8], table: &[TensorInfo], alignment: usize) {
    let saved = saved(bytes);
    let file = Gguf::open(&saved).unwrap();
    assert_eq!(file.tensors(), table);
    assert_eq!(file.file_bytes(), Bytes(bytes.len() as u64));
    for tensor in file.tensors() {
        assert_eq!(file.data(tensor), data(tensor));
        assert_eq!(file.data(tensor).as_ptr().addr() % alignment, 0);
    }
}

#[test]
fn version_2_is_read_like_version_3() {
    let mut bytes = encode(&metadata(), &tensors());
    bytes[4] = 2;
    assert_holds(&bytes, &tensors(), 32);
    assert_eq!(Gguf::open(saved(&bytes)).unwrap().version(), 2);
}

#[test]
fn the_files_own_alignment_is_honoured() {
    for alignment in [4u32, 64, 4096] {
        let mut metadata = metadata();
        metadata.insert("general.alignment", alignment);
        assert_holds(&encode(&metadata, &tensors()), &tensors(), alignment as usize);
    }
}

#[test]
fn a_file_may_go_on_after_its_last_tensor() {
    let mut bytes = encode(&metadata(), &tensors());
    bytes.extend([0xff; 1001]);
    assert_holds(&bytes, &tensors(), 32);
}

#[test]
fn tensors_may_be_empty_or_absent() {
    let mut table = tensors();
    table.insert(1, TensorInfo::new("nothing", [8, 0], GgmlType::F32));
    assert_holds(&encode(&metadata(), &table), &table, 32);
    assert_holds(&encode(&metadata(), &[]), &[], 32);
}

#[test]
fn a_prefix_asks_for_more_until_it_holds_the_header() {
    let bytes = encode(&metadata(), &tensors());
    let is_complete = |length: &usize| match Header::parse(&bytes[..*length]).unwrap() {
        Parsed::NeedsMore { at_least } => {
            assert!(at_least > Bytes(*length as u64));
            false
        }
        Parsed::Complete(header) => {
            assert_eq!((header.metadata, header.tensors), (metadata(), tensors()));
            assert_eq!(header.file_bytes, Bytes(bytes.len() as u64));
            true
        }
    };
    let header_length = (0..bytes.len()).find(is_complete).unwrap();
    let data_start = header_length.next_multiple_of(32);
    assert!(bytes[data_start..].starts_with(&data(&tensors()[0])));
}

#[test]
fn the_writer_takes_exactly_the_data_of_its_table() {
    let table = [TensorInfo::new("norm", [2], GgmlType::F32)];
    let start = || Writer::new(Vec::new(), &metadata(), &table).unwrap();
    assert!(matches!(start().write(&[0; 9]), Err(Error::DataLength { expected: 8, given: 9, .. })));

    let mut short = start();
    short.write(&[0; 7]).unwrap();
    assert!(matches!(short.finish(), Err(Error::DataLength { given: 7, .. })));

    let mut full = start();
    full.write(&[0; 8]).unwrap();
    assert!(matches!(full.write(&[0]), Err(Error::DataAfterEnd)));
}

#[test]
fn the_writer_refuses_a_table_that_could_not_be_read_back() {
    for dims in [vec![33], vec![1 << 62, 1 << 62], vec![32, 1, 1, 1, 1]] {
        let table = [TensorInfo::new("weight", dims, GgmlType::Q8_0), tensors().remove(0)];
        assert!(matches!(Writer::new(Vec::new(), &metadata(), &table), Err(Error::Unwritable(_))));
    }
}

#[cfg(target_os = "linux")]
fn resident_kib(file: &std::path::Path, _: &[u8]) -> usize {
    let maps = std::fs::read_to_string("/proc/self/smaps").unwrap();
    let (_, ours) = maps.split_once(file.canonicalize().unwrap().to_str().unwrap()).unwrap();
    ours.split_once("Rss:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

#[cfg(windows)]
#[allow(unsafe_code)] // The working set has no safe form.
fn resident_kib(_: &std::path::Path, mapped: &[u8]) -> usize {
    use windows_sys::Win32::System::ProcessStatus::{
        K32QueryWorkingSetEx, PSAPI_WORKING_SET_EX_INFORMATION,
    };
    use windows_sys::Win32::System::Threading::GetCurrentProcess;
    let is_resident = |page: &&[u8]| {
        let address = page.as_ptr().cast_mut().cast();
        let mut about =
            PSAPI_WORKING_SET_EX_INFORMATION { VirtualAddress: address, ..Default::default() };
        // SAFETY: `about` has that size, and any bits are a value of its flags.
        unsafe {
            let size = size_of_val(&about) as u32;
            assert_ne!(K32QueryWorkingSetEx(GetCurrentProcess(), (&raw mut about).cast(), size), 0);
            about.VirtualAttributes.Flags & 1 == 1
        }
    };
    4 * mapped.chunks(4096).filter(is_resident).count()
}

#[cfg(any(target_os = "linux", windows))]
#[test]
fn released_pages_leave_the_resident_set_and_can_be_read_again() {
    let table = [TensorInfo::new("large", [1 << 20], GgmlType::F32)];
    let saved = saved(&encode(&metadata(), &table));
    let file = Gguf::open(&saved).unwrap();
    let (mapped, copy) = (file.data(&file.tensors()[0]), data(&table[0]));
    assert!(mapped == copy);
    assert!(resident_kib(saved.path(), mapped) >= 4096);

    file.release(&copy);
    file.release(mapped);
    assert!(resident_kib(saved.path(), mapped) < 128);
    assert!(mapped == copy);
}

#[test]
fn a_model_in_memory_keeps_the_bytes_that_it_is_told_to_release() {
    let file = Gguf::from_bytes("held", &encode(&metadata(), &tensors())).unwrap();
    assert_eq!(file.tensors(), tensors());
    for tensor in file.tensors() {
        file.release(file.data(tensor));
        assert_eq!(file.data(tensor), data(tensor));
    }
    assert!(Gguf::from_bytes("held", b"GGUF").unwrap_err().to_string().starts_with("held "));
}
