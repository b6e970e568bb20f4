#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/api/devices.h"

/* The third is a slice of the first two's model. */
static const char LISTED[] =
    "[{\"name\": \"NVIDIA H200\", \"uuid\": \"GPU-aa\", \"pci\": \"0000:c0\", \"sm_count\": 132},"
    " {\"name\": \"NVIDIA H200\", \"uuid\": \"GPU-ab\", \"pci\": \"0000:20\", \"sm_count\": 132},"
    " {\"name\": \"NVIDIA H200\", \"uuid\": \"MIG-cc\", \"pci\": \"0000:d0\", \"sm_count\": 16},"
    " {\"name\": \"NVIDIA L4\", \"uuid\": \"GPU-dd\", \"pci\": \"0000:10\", \"sm_count\": 58}]";

static void expect(struct device_wish wish, const char *uuids)
{
    struct err err;
    struct buf got = {0};
    size_t count = 0;
    cJSON *listed = json_parse(LISTED, strlen(LISTED), &err);
    struct device *devices = devices_choose(listed, &wish, &count);
    for (size_t i = 0; i < count; i++)
        buf_printf(&got, "%s%s", i ? " " : "", devices[i].uuid);
    cr_expect_str_eq(buf_text(&got), uuids, "got \"%s\", not \"%s\"", buf_text(&got), uuids);
    buf_clear(&got);
    free(devices);
    cJSON_Delete(listed);
}

Test(devices, a_job_gets_every_gpu_that_is_like_the_first)
{
    expect((struct device_wish){0}, "GPU-aa GPU-ab");
    expect((struct device_wish){.visible = "3,0,1"}, "GPU-dd");
    expect((struct device_wish){.visible = "1,3,0"}, "GPU-ab GPU-aa");
    expect((struct device_wish){.visible = "2,0"}, "MIG-cc");
}

Test(devices, the_visible_list_reads_as_in_the_driver)
{
    expect((struct device_wish){.visible = ""}, "");
    expect((struct device_wish){.visible = "-1"}, "");
    expect((struct device_wish){.visible = "0,9,1"}, "GPU-aa");
    expect((struct device_wish){.visible = "GPU-d"}, "GPU-dd");
    expect((struct device_wish){.visible = "GPU-a"}, "");
    expect((struct device_wish){.visible = "1, GPU-ab, 1"}, "GPU-ab");
}

Test(devices, bus_order_changes_only_the_numbers_of_the_client)
{
    expect((struct device_wish){.by_pci = true, .visible = "0"}, "GPU-dd");
    expect((struct device_wish){.by_pci = true, .allowed = "0"}, "GPU-aa");
    expect((struct device_wish){.by_pci = true, .allowed = "0", .visible = "0"}, "");
}

Test(devices, a_client_gets_none_that_the_daemon_leaves_out)
{
    expect((struct device_wish){.allowed = "1,3"}, "GPU-ab");
    expect((struct device_wish){.allowed = "1", .visible = "0"}, "");
    expect((struct device_wish){.allowed = "1", .visible = "GPU-aa"}, "");
    expect((struct device_wish){.allowed = ""}, "");
}

Test(devices, the_daemon_must_name_a_mig_instance_that_the_client_names)
{
    expect((struct device_wish){.visible = "MIG-cc"}, "MIG-cc");
    expect((struct device_wish){.allowed = "MIG-unseen,MIG-c", .visible = "MIG-cc"}, "MIG-cc");
    expect((struct device_wish){.allowed = "0,1,2", .visible = "MIG-cc"}, "");
}

Test(devices, a_model_is_any_part_of_the_name)
{
    expect((struct device_wish){.model = "l4"}, "GPU-dd");
    expect((struct device_wish){.model = "A100"}, "");
    expect((struct device_wish){.model = "L4", .visible = "0,1"}, "");
}

Test(devices, a_probe_may_list_nothing)
{
    size_t count = 1;
    free(devices_choose(NULL, &(struct device_wish){.visible = "0"}, &count));
    cr_expect_eq(count, 0);
}
