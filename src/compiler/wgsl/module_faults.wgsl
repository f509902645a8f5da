// The first fault of any invocation.
struct Report {
    count: atomic<u32>,
    code: u32,
    place: vec3u,
}

// Without this test, every invocation would run an endless loop up to its limit.
fn has_failed() -> bool {
    return atomicLoad(&report.count) != 0u;
}

// Once an invocation's loops have run 65,535 times in all, lavapipe ends each after one trip, and says nothing.
// Then this one is cut short too. Its count is a uniform so that it stays a loop.
fn report_fault(fault: u32, probe_trips: u32, place: vec3u) {
    var trips = 0u;
    while (trips < probe_trips) {
        trips++;
    }
    let code = select(LOOPS_CUT, fault, trips == probe_trips);
    if (code != 0u && atomicAdd(&report.count, 1u) == 0u) {
        report.code = code;
        report.place = place;
    }
}
