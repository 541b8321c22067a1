// clFFT by P/Invoke: an impulse at index 1 becomes a wave.
using System;
using System.Runtime.InteropServices;

static class Program {
    const string Cl = "libOpenCL.so.1", Fft = "clFFT";
    [DllImport(Cl)] static extern int clGetPlatformIDs(uint room, out IntPtr platform, IntPtr count);
    [DllImport(Cl)] static extern int clGetDeviceIDs(IntPtr platform, ulong type, uint room, out IntPtr device, IntPtr count);
    [DllImport(Cl)] static extern IntPtr clCreateContext(IntPtr properties, uint count, ref IntPtr device, IntPtr notify, IntPtr data, IntPtr status);
    [DllImport(Cl)] static extern IntPtr clCreateCommandQueue(IntPtr context, IntPtr device, ulong properties, IntPtr status);
    [DllImport(Cl)] static extern IntPtr clCreateBuffer(IntPtr context, ulong flags, long size, float[] host, IntPtr status);
    [DllImport(Cl)] static extern int clEnqueueReadBuffer(IntPtr queue, IntPtr buffer, uint block, long offset, long size, [Out] float[] host, uint count, IntPtr after, IntPtr done);
    [DllImport(Fft)] static extern int clfftSetup(IntPtr data);
    [DllImport(Fft)] static extern int clfftCreateDefaultPlan(out IntPtr plan, IntPtr context, int rank, long[] lengths);
    [DllImport(Fft)] static extern int clfftEnqueueTransform(IntPtr plan, int direction, uint queues, ref IntPtr queue, uint count, IntPtr after, IntPtr done, ref IntPtr input, IntPtr output, IntPtr scratch);
    [DllImport(Fft)] static extern int clfftTeardown();

    static void Check(int status) {
        if (status != 0) throw new Exception("status " + status);
    }

    static int Main() {
        const int N = 17;  // A length that only Brolga's library accepts.
        const ulong AllDevices = 0xffffffff, CopyHostPointer = 32;
        IntPtr none = IntPtr.Zero, platform, device, plan;
        Check(clGetPlatformIDs(1, out platform, none));
        Check(clGetDeviceIDs(platform, AllDevices, 1, out device, none));
        IntPtr context = clCreateContext(none, 1, ref device, none, none, none);
        IntPtr queue = clCreateCommandQueue(context, device, 0, none);
        var data = new float[2 * N];
        data[2] = 1;
        IntPtr buffer = clCreateBuffer(context, CopyHostPointer, 8 * N, data, none);
        Check(clfftSetup(none));
        Check(clfftCreateDefaultPlan(out plan, context, 1, new long[] { N }));
        Check(clfftEnqueueTransform(plan, -1, 1, ref queue, 0, none, none, ref buffer, none, none));
        Check(clEnqueueReadBuffer(queue, buffer, 1, 0, 8 * N, data, 0, none, none));
        Check(clfftTeardown());
        for (int k = 0; k < N; k++) {
            double angle = -2 * Math.PI * k / N;
            if (Math.Abs(data[2 * k] - Math.Cos(angle)) + Math.Abs(data[2 * k + 1] - Math.Sin(angle)) > 1e-5) return 1;
        }
        return 0;
    }
}
