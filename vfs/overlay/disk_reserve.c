/* What each change to a host mount or an overlay counts for against the host's reserve. */
#include "disk.h"
#include "vfs/file/reserve.h"

#define BLOCK_BYTES 512

static uint64_t device_of(const struct disk *disk)
{
    return disk_node_of(disk->filesystem.root)->identity[UPPER].device;
}

int disk_reserve_check_entry(const struct disk *disk)
{
    return reserve_check(device_of(disk), disk->source, DISK_ENTRY_BYTES, RESERVE_FOR_RECOVERY);
}

int disk_reserve_check_copy(const struct disk *disk, const struct attributes *original)
{
    /* Holes are kept. */
    int64_t bytes = MIN(original->size, original->blocks * BLOCK_BYTES);
    return reserve_check(device_of(disk), disk->source, bytes, RESERVE_FOR_CONTENT);
}

int disk_reserve_check_file(const struct disk_node *node, uint64_t bytes)
{
    return reserve_check(node->identity[UPPER].device, node->writer.descriptor, bytes,
                         RESERVE_FOR_CONTENT);
}
