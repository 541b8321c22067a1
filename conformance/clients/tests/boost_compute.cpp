// Holds Boost.Compute's algorithms to the standard library's.

#include <algorithm>
#include <cassert>
#include <numeric>
#include <random>
#include <vector>

#include <boost/compute/algorithm/count_if.hpp>
#include <boost/compute/algorithm/inclusive_scan.hpp>
#include <boost/compute/algorithm/reduce.hpp>
#include <boost/compute/algorithm/sort.hpp>
#include <boost/compute/container/vector.hpp>
#include <boost/compute/lambda.hpp>

namespace compute = boost::compute;

int main() {
    std::vector<int> host(1000000), result(host.size());
    std::mt19937 random;
    std::generate(host.begin(), host.end(), [&] { return random() % 1000; });
    compute::vector<int> device(host), sums(host.size());

    int total;
    compute::reduce(device.begin(), device.end(), &total);
    assert(total == std::accumulate(host.begin(), host.end(), 0));

    long small = compute::count_if(device.begin(), device.end(), compute::lambda::_1 < 100);
    assert(small == std::count_if(host.begin(), host.end(), [](int x) { return x < 100; }));

    compute::sort(device.begin(), device.end());
    compute::inclusive_scan(device.begin(), device.end(), sums.begin());
    compute::copy(sums.begin(), sums.end(), result.begin());
    std::sort(host.begin(), host.end());
    std::partial_sum(host.begin(), host.end(), host.begin());
    assert(result == host);
}
