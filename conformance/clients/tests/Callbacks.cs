// Uses events as the Cloo binding does: the callback takes a lock and releases its event, which may have
// finished before the callback was set. Afterwards the runtime's own exceptions must still work.

using System;
using System.Runtime.InteropServices;
using System.Threading;

static class Callbacks {
    const string CL = "libOpenCL.so.1";
    const int Launches = 500, Items = 64;

    delegate void Notify(IntPtr done, int status, IntPtr data);

    [DllImport(CL)] static extern int clGetPlatformIDs(int room, out IntPtr platform, IntPtr count);
    [DllImport(CL)] static extern int clGetDeviceIDs(IntPtr platform, long type, int room, out IntPtr device, IntPtr count);
    [DllImport(CL)] static extern IntPtr clCreateContext(IntPtr properties, int count, ref IntPtr device, IntPtr notify, IntPtr data, out int status);
    [DllImport(CL)] static extern IntPtr clCreateCommandQueue(IntPtr context, IntPtr device, long properties, out int status);
    [DllImport(CL)] static extern IntPtr clCreateBuffer(IntPtr context, long flags, long size, int[] contents, out int status);
    [DllImport(CL)] static extern IntPtr clCreateProgramWithSource(IntPtr context, int count, string[] texts, IntPtr lengths, out int status);
    [DllImport(CL)] static extern int clBuildProgram(IntPtr program, int count, IntPtr devices, string options, IntPtr notify, IntPtr data);
    [DllImport(CL)] static extern IntPtr clCreateKernel(IntPtr program, string name, out int status);
    [DllImport(CL)] static extern int clSetKernelArg(IntPtr kernel, int index, long size, ref IntPtr value);
    [DllImport(CL)] static extern int clEnqueueNDRangeKernel(IntPtr queue, IntPtr kernel, int dimensions, long[] offset, long[] global, long[] local, int count, IntPtr waits, out IntPtr done);
    [DllImport(CL)] static extern int clEnqueueReadBuffer(IntPtr queue, IntPtr buffer, int blocking, long offset, long size, [Out] int[] to, int count, IntPtr waits, IntPtr done);
    [DllImport(CL)] static extern int clSetEventCallback(IntPtr done, int status, Notify notify, IntPtr data);
    [DllImport(CL)] static extern int clReleaseEvent(IntPtr done);
    [DllImport(CL)] static extern int clFinish(IntPtr queue);

    static readonly object gate = new object();
    static readonly CountdownEvent pending = new CountdownEvent(Launches);
    static readonly Notify completed = (done, status, data) => {
        lock (gate) Check(status | clReleaseEvent(done));
        pending.Signal();
    };

    static void Check(int status) {
        if (status != 0) throw new Exception("OpenCL status " + status);
    }

    static bool Throws<T>(Func<int> action) where T : Exception {
        try { action(); } catch (T) { return true; }
        return false;
    }

    static int Main(string[] args) {
        IntPtr none = IntPtr.Zero, platform, device, done;
        int status;
        Check(clGetPlatformIDs(1, out platform, none));
        Check(clGetDeviceIDs(platform, 1, 1, out device, none));
        IntPtr context = clCreateContext(none, 1, ref device, none, none, out status);
        IntPtr queue = clCreateCommandQueue(context, device, 0, out status);
        var values = new int[Items];
        const long CopyHostPointer = 1 << 5;
        IntPtr buffer = clCreateBuffer(context, CopyHostPointer, 4 * Items, values, out status);
        // The first work-item divides by zero.
        string source = "kernel void k(global int *p) { int i = get_global_id(0); p[i] += 64 / i; }";
        IntPtr program = clCreateProgramWithSource(context, 1, new[] { source }, none, out status);
        Check(clBuildProgram(program, 0, none, "", none, none));
        IntPtr kernel = clCreateKernel(program, "k", out status);
        Check(clSetKernelArg(kernel, 0, 8, ref buffer));

        for (int launch = 0; launch < Launches; launch++) {
            Check(clEnqueueNDRangeKernel(queue, kernel, 1, null, new long[] { Items }, null, 0, none, out done));
            if (launch % 2 == 0) Check(clFinish(queue));
            lock (gate) Check(clSetEventCallback(done, 0, completed, none));
        }
        Check(clEnqueueReadBuffer(queue, buffer, 1, 0, 4 * Items, values, 0, none, none));

        string missing = args.Length > 0 ? args[0] : null;
        bool right = pending.Wait(30000) && values[2] == 32 * Launches
            && Throws<NullReferenceException>(() => missing.Length)
            && Throws<DivideByZeroException>(() => 1 / args.Length);
        return right ? 0 : 1;
    }
}
